"""`count --fast`: totals from gigatoken, where it agrees with the tokenizer's own library."""

import base64
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, singledispatch
from pathlib import Path
from typing import Any

from explorer.core.errors import ExplorerError, explained, how_to_install
from explorer.corpus.files import File
from explorer.corpus.reader import Part, Reader
from explorer.corpus.rows import Unreadable
from explorer.engines.engine import Engine
from explorer.engines.huggingface import HuggingFaceEngine
from explorer.engines.ranks import RankEngine
from explorer.engines.spm import SentencePieceEngine
from explorer.engines.tokenizer import Tokenizer
from explorer.loading import catalogue
from explorer.tools.count.measure import Measured, measure_all

try:
    import gigatoken
except ImportError:
    raise ExplorerError(f"A fast count needs gigatoken. {how_to_install('fast')}") from None

# gigatoken has fixed split patterns, which it knows by these names.
SCHEMES = {"gpt2": "gpt2", "cl100k": "cl100k", "llama3": "cl100k", "o200k": "o200k"}
SAMPLE_FILES = 48
SAMPLE_CHARACTERS = 128 * 1024


def sample(files: Sequence[File], reader: Reader) -> list[str]:
    """The start of files spread evenly over the input."""
    chosen, texts = files[:: len(files) // SAMPLE_FILES + 1], []
    for file in chosen:
        room = SAMPLE_CHARACTERS // len(chosen)
        with suppress(Unreadable):
            for part in reader.parts(file, lambda row, reason: None):
                texts.append(part.text[:room])
                room -= len(texts[-1]) + 1
                if room <= 0:
                    break
    return texts


def agrees(tokenizer: Tokenizer, texts: list[str]) -> bool:
    """Whether gigatoken takes this tokenizer, and gives its ids for these texts."""
    # The specials are added, as a text that holds one may not be in the sample.
    texts = [*texts, *(f"a {name} b" for name in list(tokenizer.facts.specials)[:20])]
    with suppress(ExplorerError), _quietly(), explained("gigatoken refuses this tokenizer"):
        encoder, shift = _encoder(tokenizer.engine)
        return all(
            (encoder.encode(t) + shift).tolist() == tokenizer.tokenize(t).ids.tolist()
            for t in texts
        )
    return False


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence standard error, where Rust prints the panic by which gigatoken refuses."""
    with Path(os.devnull).open("wb") as nowhere:
        errors = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(errors, 2)
            os.close(errors)


def measure(tokenizer: Tokenizer, parts: Sequence[Part]) -> list[Measured | str]:
    """Count each part. One that was cut from a huge document needs spans, and so the library."""
    encode = _encoder(tokenizer.engine)[0].encode
    with explained("gigatoken failed", "Leave out the option fast."):
        return [
            measure_all(tokenizer, [part], spent=False)[0]
            if part.before or part.after
            else Measured([len(encode(part.text))], "gigatoken")
            for part in parts
        ]


@singledispatch
def _converted(engine: Engine) -> tuple[Any, int]:
    """gigatoken's encoder for an engine, and the number to add to its ids."""
    raise ExplorerError(f"gigatoken cannot stand in for {engine.facts.library}.")


@_converted.register
def _from_json(engine: HuggingFaceEngine) -> tuple[Any, int]:
    return gigatoken.Tokenizer.from_json(engine.library.to_str()), 0


@_converted.register
def _from_sentencepiece(engine: SentencePieceEngine) -> tuple[Any, int]:
    return gigatoken.Tokenizer.from_sentencepiece(engine.library.serialized_model_proto()), 0


@_converted.register
def _from_ranks(engine: RankEngine) -> tuple[Any, int]:
    table = engine.table
    scheme = next((SCHEMES[n] for n, p in catalogue.patterns().items() if p == table.pattern), None)
    if scheme is None or table.cuts_as_meta:
        raise ExplorerError("gigatoken cannot split a text as this tokenizer does.")
    matched = table.specials if engine.facts.parses_specials else {}
    specials = {name: id_ - table.shift for name, id_ in matched.items()}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ranks.tiktoken")
        lines = (b"%s %d\n" % (base64.b64encode(data), rank) for data, rank in table.ranks.items())
        path.write_bytes(b"".join(lines))
        return gigatoken.Tokenizer.from_tiktoken(path, scheme, specials), table.shift


_encoder = lru_cache(maxsize=8)(_converted)
