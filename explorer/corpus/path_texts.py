"""Streams the texts in a user's paths, and raises an error if there are none."""

from collections.abc import Callable, Iterator, Sequence

from explorer.corpus import files
from explorer.corpus.reader import Reader
from explorer.errors import ExplorerError


def texts_in(
    paths: files.Paths,
    skipped: Callable[[str], object],
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    encoding: str = "utf-8",
    field: Sequence[str] | None = None,
) -> Iterator[str]:
    """The texts, read lazily. A path that does not exist is refused at once."""
    found, reader = files.find(paths, include, exclude), Reader(encoding, field)

    def texts() -> Iterator[str]:
        text = None
        for text in reader.texts(found, skipped):
            yield text
        if text is None:
            raise ExplorerError("These paths hold no text that can be read. Check them.")

    return texts()
