"""`View`: tokenizations side by side, for a notebook, an HTML file or an SVG figure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import zip_longest
from pathlib import Path

from explorer.core.errors import ExplorerError
from explorer.core.tokens import Flags, Labelled, Tokenization
from explorer.core.wording import on_one_line, plural
from explorer.drawing import figure, markup
from explorer.drawing.layout import Rows, cells
from explorer.runtime import policy, writing

NOTEBOOK_TOKENS = 5000


@dataclass(frozen=True, repr=False, eq=False)
class View:
    """Named columns of tokens. A notebook draws it, and `save` writes it to a file."""

    results: Mapping[str, Tokenization]
    notes: Sequence[str] = ()
    whitespace: bool = True
    ids: bool = False
    # For each byte, whether all columns cut it alike. Such tokens are faded.
    alike: Flags | None = None
    # By column, the indexes of the tokens that lie across syntax.
    straddling: Mapping[str, Sequence[int]] = field(default_factory=dict)

    def save(self, path: writing.Place) -> None:
        """Write a figure, if the name ends in .svg, or a page, if it ends in .html."""
        if (format := Path(path).suffix.lower()[1:]) not in ("svg", "html"):
            raise ExplorerError(f"{path} ends in neither .svg nor .html. Choose one of the two.")
        writing.write_file(path, self.file(format))

    def file(self, format: str) -> str:
        limit = policy.current().export_tokens
        if sum(map(len, self.results.values())) > limit:
            raise ExplorerError(f"A view holds at most {limit:,} tokens. Use a part of the text.")
        if format == "svg":
            return self._svg()
        return (
            '<!doctype html><html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width"><title>Tokens</title>'
            f"{self._html(None)}</html>\n"
        )

    def __repr__(self) -> str:
        return f"<View: {'; '.join(self.titles())}>"

    def _repr_html_(self) -> str:
        return self._html(NOTEBOOK_TOKENS)

    def titles(self) -> Iterator[str]:
        for name, result in self.results.items():
            count = plural(len(result), "token") + " (loses text)" * result.lossy
            yield f"{on_one_line(name)}: {count}" if name else count

    def _looks(self) -> list[str]:
        """The entries of the legend that some token needs."""
        used = set[str]()
        for result in self.results.values():
            others = [("inserted", len(result.inserted)), ("dropped", result.dropped_bytes)]
            used |= {look for look, count in (*result.kind_counts.items(), *others) if count}
        return [look for look in markup.LOOKS if look in used]

    def _notes(self) -> Iterator[str]:
        masks = [one.trained for one in self.results.values() if isinstance(one, Labelled)]
        if any(mask is not None and mask.any() for mask in masks):
            yield "Underlined tokens are trained."
        if self.alike is not None:
            yield "Faded tokens are cut alike in every column."
        for name, result in self.results.items():
            yield from (f"{name}: {warning}" if name else warning for warning in result.warnings)
        yield from self.notes

    def _svg(self) -> str:
        columns = {}
        for title, (name, result) in zip(self.titles(), self.results.items(), strict=True):
            rows, marked = Rows(result.source), set(self.straddling.get(name, ()))
            columns[title] = [
                figure.boxes(cell, self.whitespace, self.ids, marked)
                for cell in cells(result, rows, 0, len(rows), self.alike)
            ]
        return figure.svg(columns, self._looks(), self._notes())

    def _html(self, limit: int | None) -> str:
        heads = "".join(f"<th>{escape(title)}</th>" for title in self.titles())
        table = f'<tr><td class="line"></td>{heads}</tr>{"".join(self._table_rows(limit))}'
        notes = "".join(f"<p>{escape(on_one_line(note))}</p>" for note in self._notes())
        body = f'<table class="finished">{table}</table>{markup.legend(self._looks())}{notes}'
        switches = " show-blanks" * self.whitespace + " show-ids" * self.ids
        return markup.styled(body, switches + " differences" * (self.alike is not None))

    def _table_rows(self, limit: int | None) -> Iterator[str]:
        """The rows of the HTML table, up to about `limit` tokens."""
        layouts = [(result, Rows(result.source)) for result in self.results.values()]
        marks = [set(self.straddling.get(name, ())) for name in self.results]
        drawn, longest = 0, max(len(rows) for _, rows in layouts)
        stop = limit + 2 if limit else longest  # A row counts as one token more than it has.
        columns = [cells(result, rows, 0, stop, self.alike) for result, rows in layouts]
        numbers = dict(enumerate(layouts[0][1].line_numbers(0, stop)))
        for row, found in enumerate(zip_longest(*columns)):
            if limit and drawn > limit:
                yield f'<tr><td></td><td class="more">and {longest - row:,} more rows</td></tr>'
                return
            drawn += 1 + sum(cell.high - cell.low for cell in found if cell)
            tds = "".join(
                f'<td class="cell">{markup.cell_html(cell, marked) if cell else ""}</td>'
                for cell, marked in zip(found, marks, strict=True)
            )
            yield f'<tr><td class="line">{numbers.get(row) or ""}</td>{tds}</tr>'
