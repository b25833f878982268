"""One version of a visitor's input, with what has been computed from it."""

from collections.abc import Mapping

from explorer.core.tokens import Tokenization
from explorer.drawing.layout import Rows
from explorer.drawing.side_by_side import paired_rows
from explorer.tools.diff import CutDifferences
from explorer.tools.document import Document
from explorer.web.backend.encodings import Encodings
from explorer.web.backend.previews import Change, Previews


class Outdated(Exception):
    """The page asked about a revision that the server does not hold."""


class Revision:
    def __init__(
        self,
        number: int,
        document: Document,
        sides: Mapping[str, Document],
        earlier: "Revision | None" = None,
        change: Change | None = None,
        sole_tokenizer: str | None = None,
    ) -> None:
        """For Two texts, `sides` has each column's document, and `sole_tokenizer` reads both.

        Otherwise every column shows `document`, and is named after its tokenizer.
        """
        self.number, self.document, self.sole_tokenizer = number, document, sole_tokenizer
        self._sides = sides
        # The text that every column shows, if they all show the same.
        self.shared_text = document.source if document.is_plain_text and not sides else None
        self.encodings: Encodings = Encodings(earlier.encodings if earlier else None)
        same = earlier if earlier and earlier.document.settings == document.settings else None
        self.previews: Previews = Previews(document, same.previews if same else None, change)
        self._rows: dict[bytes, Rows] = {}
        self._sizes: dict[bytes, tuple[int, int]] = {}
        self._paired: tuple[tuple[bytes, bytes], list[Rows]] | None = None
        self._comparison: tuple[list[Tokenization], CutDifferences] | None = None

    def document_for(self, name: str) -> Document:
        return self._sides.get(name, self.document)

    def rows(self, source: bytes) -> Rows:
        if source not in self._rows:
            self._rows[source] = Rows(source)
        return self._rows[source]

    def characters_and_words(self, source: bytes) -> tuple[int, int]:
        if source not in self._sizes:
            text = source.decode(errors="replace")
            self._sizes[source] = len(text), len(text.split())
        return self._sizes[source]

    def paired_rows(self, first: bytes, second: bytes) -> list[Rows]:
        if self._paired is None or self._paired[0] != (first, second):
            self._paired = (first, second), paired_rows(first, second)
        return self._paired[1]

    def comparison(self, results: list[Tokenization]) -> CutDifferences:
        if self._comparison is None or self._comparison[0] != results:
            self._comparison = results, CutDifferences(results)
        return self._comparison[1]

    def held_bytes(self) -> int:
        return len(self.document.source) + self.encodings.held_bytes()
