"""The files that a loaded tokenizer came from, for another library to read."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakKeyDictionary

from explorer.engines.engine import Engine
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.loading import file_names
from explorer.loading.bundle import Bundle

# Each bundle's `main` is the file that holds the vocabulary.
# A recipe makes a new engine, which rightly has no origin.
ORIGINS: "WeakKeyDictionary[Engine, Bundle]" = WeakKeyDictionary()


def origin_of(tokenizer: Tokenizer) -> Bundle:
    if tokenizer.engine not in ORIGINS:
        raise ExplorerError(f"{tokenizer.name} has no files of its own. Name its base instead.")
    return ORIGINS[tokenizer.engine]


@contextmanager
def vocabulary_file(tokenizer: Tokenizer) -> Iterator[Path]:
    """A copy of Mistral's own file, under a name by which mistral-common knows its format."""
    bundle = origin_of(tokenizer)
    main = str(bundle.main)
    version = file_names.MISTRAL_MODEL.fullmatch(main)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"tokenizer.model.{version[1]}" if version else "tekken.json")
        path.write_bytes(bundle.read(main).removeprefix(b"\xef\xbb\xbf"))
        yield path
