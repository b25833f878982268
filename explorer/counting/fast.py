"""Totals from gigatoken, for tokenizers on which it agrees with their own library."""

import base64
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from explorer.analysis.measure import Measured, Part, measure_all
from explorer.corpus.files import File
from explorer.corpus.reader import Reader
from explorer.corpus.rows import Unreadable
from explorer.engines.huggingface import HuggingFaceEngine
from explorer.engines.ranks import RankEngine
from explorer.engines.spm import SentencePieceEngine
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError, explained
from explorer.loading import catalogue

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
    try:
        import gigatoken  # noqa: F401
    except ImportError:
        raise ExplorerError('--fast needs an extra. Run: pip install ".[fast]".') from None
    # The specials are added, as a text that holds one may not be in the sample.
    texts = [*texts, *(f"a {name} b" for name in list(tokenizer.facts.specials)[:20])]
    shift = tokenizer.engine.table.shift if isinstance(tokenizer.engine, RankEngine) else 0
    with suppress(ExplorerError), _quietly(), explained("gigatoken refuses this tokenizer"):
        encoder = _encoder(tokenizer)
        return encoder is not None and all(
            (encoder.encode(text) + shift).tolist() == tokenizer.tokenize(text).ids.tolist()
            for text in texts
        )
    return False


@contextmanager
def _quietly() -> Iterator[None]:
    """gigatoken refuses some vocabularies by a panic, which Rust itself prints."""
    with Path(os.devnull).open("wb") as nowhere:
        errors = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(errors, 2)
            os.close(errors)


def measure(tokenizer: Tokenizer, parts: Sequence[Part]) -> list[Measured | str]:
    """The parts of a huge document need spans to check their cuts, so the library does those."""
    encode = _encoder(tokenizer).encode
    with explained("gigatoken failed", "Count without --fast."):
        return [
            measure_all(tokenizer, [part], spent=False)[0]
            if part.before or part.after
            else Measured([len(encode(part.text))])
            for part in parts
        ]


@lru_cache(maxsize=8)
def _encoder(tokenizer: Tokenizer) -> Any:
    import gigatoken

    engine = tokenizer.engine
    if isinstance(engine, HuggingFaceEngine):
        return gigatoken.Tokenizer.from_json(engine.library.to_str())
    if isinstance(engine, SentencePieceEngine):
        return gigatoken.Tokenizer.from_sentencepiece(engine.library.serialized_model_proto())
    if not isinstance(engine, RankEngine) or engine.facts.restarts_every:
        return None
    table = engine.table
    scheme = next((SCHEMES[n] for n, p in catalogue.patterns().items() if p == table.pattern), None)
    if scheme is None:
        return None
    matched = table.specials if engine.facts.parses_specials else {}
    specials = {name: id_ - table.shift for name, id_ in matched.items()}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ranks.tiktoken")
        lines = (b"%s %d\n" % (base64.b64encode(data), rank) for data, rank in table.ranks.items())
        path.write_bytes(b"".join(lines))
        return gigatoken.Tokenizer.from_tiktoken(path, scheme, specials)
