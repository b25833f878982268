"""One state of a visitor's input, with what has been computed from it."""

from collections.abc import Mapping

from explorer.analysis.diff import Comparison
from explorer.drawing.layout import Rows
from explorer.inputs.document import Document
from explorer.inputs.settings import Settings
from explorer.server.encodings import Encodings
from explorer.server.previews import Change, Previews
from explorer.tokens import Tokenization


class Outdated(Exception):
    """The server does not hold the revision that the page is talking about."""


class Revision:
    def __init__(
        self,
        number: int,
        document: Document,
        overrides: Mapping[str, Settings],
        earlier: "Revision | None" = None,
        change: Change | None = None,
    ) -> None:
        """`overrides` holds the settings of each column that has its own, by the column's name."""
        self.number, self.document = number, document
        self._documents = {name: Document(document.source, own) for name, own in overrides.items()}
        self.encodings: Encodings = Encodings(earlier.encodings if earlier else None)
        alike = earlier if earlier and earlier.document.settings == document.settings else None
        self.previews: Previews = Previews(document, alike.previews if alike else None, change)
        self._rows: dict[bytes, Rows] = {}
        self._comparison: tuple[list[Tokenization], Comparison] | None = None

    def document_for(self, name: str) -> Document:
        return self._documents.get(name, self.document)

    def rows(self, source: bytes) -> Rows:
        if source not in self._rows:
            self._rows[source] = Rows(source)
        return self._rows[source]

    def comparison(self, results: list[Tokenization]) -> Comparison:
        if self._comparison is None or self._comparison[0] != results:
            self._comparison = results, Comparison(results)
        return self._comparison[1]

    def held_bytes(self) -> int:
        return len(self.document.source) + self.encodings.held_bytes()
