"""The files that a loaded tokenizer came from, for another library to read."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from weakref import WeakKeyDictionary

from explorer.core.errors import ExplorerError, explained
from explorer.engines.engine import Engine
from explorer.engines.tokenizer import Tokenizer
from explorer.loading import file_names
from explorer.loading.bundle import Bundle
from explorer.loading.formats import BOM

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
    name = f"tokenizer.model.{version[1]}" if version else "tekken.json"
    with temporary_copies({name: bundle.read(main).removeprefix(BOM)}) as folder:
        yield folder / name


@contextmanager
def temporary_copies(files: Mapping[str, bytes]) -> Iterator[Path]:
    """A temporary folder that holds these files, for a library that reads only from disk."""
    with ExitStack() as stack:
        with explained("The tokenizer's files cannot be copied", "Set TMPDIR to another folder."):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for name, data in files.items():
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_bytes(data)
        yield folder
