"""The plainest script for each job in survey.py, which also makes the files that they read.

Each takes the name of a tiktoken encoding, and imports only what it uses, as a script would.
"""

import json
import random
from functools import cache
from pathlib import Path
from typing import Any

CHAT_MODEL, MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"


def read(file: str | Path) -> str:
    return Path(file).read_bytes().decode()


def texts() -> list[str]:
    return list(map(read, sorted(Path("files").iterdir())))


def encoding(name: str) -> Any:
    import tiktoken

    return tiktoken.get_encoding(name)


@cache
def tokenizer(repo: str) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(repo)


def encode(name: str, file: str = "text") -> list[int]:
    return encoding(name).encode_ordinary(read(file))  # type: ignore[no-any-return]


def pieces(name: str, file: str = "text") -> list[str]:
    spellings = encoding(name).decode_tokens_bytes(encode(name, file))
    return [spelling.decode(errors="replace") for spelling in spellings]


def names(name: str) -> str:
    import tiktoken

    return "\n".join(tiktoken.list_encoding_names())


def coloured(name: str) -> str:
    return "".join(f"\x1b[4{n % 6 + 1}m{piece}" for n, piece in enumerate(pieces(name)))


def spans(name: str) -> str:
    from html import escape

    found = enumerate(pieces(name, "part"))
    return "".join(f'<span class="c{n % 6}">{escape(piece)}</span>' for n, piece in found)


def records(name: str) -> str:
    ids = encode(name)
    starts = encoding(name).decode_with_offsets(ids)[1]
    return json.dumps({"ids": ids, "pieces": pieces(name), "starts": starts})


def merges(name: str) -> list[bytes]:
    """Each merge of each word, in order."""
    import regex

    ranks, made = encoding(name)._mergeable_ranks, []
    for word in regex.findall(encoding(name)._pat_str, read("line")):
        parts = [bytes([byte]) for byte in word.encode()]
        while pairs := [
            (ranks[pair], at)
            for at in range(len(parts) - 1)
            if (pair := parts[at] + parts[at + 1]) in ranks
        ]:
            at = min(pairs)[1]
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
            made.append(parts[at])
    return made


def decode(name: str) -> object:
    return encoding(name).decode(json.loads(read("ids")))


def search(name: str, needle: str = "king") -> list[tuple[int, str]]:
    ranks = encoding(name)._mergeable_ranks
    tokens = ((id_, spelling.decode(errors="replace")) for spelling, id_ in ranks.items())
    return [(id_, text) for id_, text in tokens if needle in text.lower()]


def vocabulary(name: str) -> str:
    return "\n".join(f"{id_:8} {text!r}" for id_, text in search(name, ""))


def shared_tokens(name: str) -> int:
    return len({*encoding(name).token_byte_values()} & {*encoding("gpt2").token_byte_values()})


def continuations(name: str) -> list[bytes]:
    tail = encoding(name).decode_single_token_bytes(encode(name)[-1])
    return [spelling for spelling in encoding(name)._mergeable_ranks if spelling.startswith(tail)]


def count(name: str) -> list[int]:
    return [len(encoding(name).encode_ordinary(text)) for text in texts()]


def lexemes(name: str) -> list[int]:
    """For each file, how many lexemes start where a token does."""
    from pygments.lexers import get_lexer_for_filename

    found = []
    for path in Path("files").iterdir():
        starts = encoding(name).decode_with_offsets(encode(name, str(path)))[1]
        lexed = get_lexer_for_filename(path).get_tokens_unprocessed(read(path))
        found.append(len({at for at, _, _ in lexed}.intersection(starts)))
    return found


def split(name: str) -> str:
    ids = encode(name)
    parts = (encoding(name).decode(ids[at : at + 512]) for at in range(0, len(ids), 512))
    return "\n".join(map(json.dumps, parts))


def shard(name: str) -> None:
    import numpy as np

    end = encoding(name).eot_token
    rows = [np.array([*encoding(name).encode_ordinary(text), end], np.uint32) for text in texts()]
    np.concatenate(rows).tofile("plain.bin")


def differing_cuts(name: str) -> list[int]:
    a, b = (encoding(one).decode_with_offsets(encode(one))[1] for one in (name, "gpt2"))
    return sorted({*a} ^ {*b})


def divergence(name: str) -> int:
    pairs = enumerate(zip(encode(name), encode(name, "edited"), strict=False))
    return next(at for at, (a, b) in pairs if a != b)


def round_trips(name: str) -> tuple[bool, int]:
    """Whether the text comes back, and how many tokens their own text does not give."""
    library = encoding(name)
    lost = sum(library.encode_ordinary(text) != [id_] for id_, text in search(name, ""))
    return library.decode(encode(name)) == read("text"), lost


def differing_files(name: str) -> int:
    a, b = encoding(name), encoding("gpt2")
    return sum(a.encode_ordinary(text) != b.encode_ordinary(text) for text in texts())


def chat(name: str) -> object:
    return tokenizer(CHAT_MODEL).apply_chat_template(
        json.loads(read("chat")), tokenizer_kwargs={"verbose": False}
    )


def chats(name: str) -> list[int]:
    rows = (json.loads(line)["messages"] for line in Path("chats.jsonl").read_bytes().splitlines())
    apply = tokenizer(CHAT_MODEL).apply_chat_template
    return [len(apply(messages, return_dict=False)) for messages in rows]


def train(name: str, size: int = 2000) -> Any:
    from tokenizers import ByteLevelBPETokenizer

    library = ByteLevelBPETokenizer()
    library.train_from_iterator(texts(), size, show_progress=False)
    return library


def sweep(name: str) -> list[int]:
    held_out = texts()[::10]
    return [sum(map(len, train(name, n).encode_batch(held_out))) for n in (1000, 2000, 4000)]


def save(name: str) -> object:
    return tokenizer(CHAT_MODEL).save_pretrained("plain")


def embedding() -> Any:
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download(MODEL, "model.safetensors"), "np") as file:
        return file.get_tensor("wte.weight")


def cosines(name: str) -> object:
    """The tokens in the order of their likeness to one."""
    import numpy as np

    rows = embedding()
    return np.argsort(-(rows @ rows[188]) / np.linalg.norm(rows, axis=1))


@cache
def model() -> Any:
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(MODEL).requires_grad_(False)


def prompt() -> str:
    """It starts differently each time, since the odds of a text are remembered."""
    return f"{random.randrange(10**6)} {read('prompt')}"


def odds(name: str) -> object:
    inputs = tokenizer(MODEL)(prompt(), return_tensors="pt")
    return model()(**inputs).logits[0].log_softmax(-1)[-1].topk(10)
