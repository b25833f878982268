"""The result of a count, and its summaries: totals, the cheapest tokenizer, CSV and JSON."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from explorer.core.wording import listed, plural

if TYPE_CHECKING:
    import pandas as pd

# A table without pandas, which takes longer to import than a small count takes in all.
Columns = dict[str, NDArray[Any]]
# How a column adds up, where that is not by a sum.
ADDITIONS: dict[str, Callable[[NDArray[Any]], Any]] = {
    "file": len,
    "lossy": np.any,
    "exact": np.all,
    "encoder": lambda names: "+".join(sorted({n for name in names for n in name.split("+")})),
}
RATIOS = {
    "bytes_per_token": ("bytes", "tokens"),
    "tokens_per_line": ("tokens", "lines"),
    "whitespace_share": ("whitespace", "tokens"),
    "tokens_per_identifier": ("identifier_tokens", "identifiers"),
    "comment_share": ("comment_tokens", "lexed_tokens"),
    "string_share": ("string_tokens", "lexed_tokens"),
    "name_share": ("name_tokens", "lexed_tokens"),
    "indentation_share": ("indentation_tokens", "lexed_tokens"),
    "inside_share": ("boundaries_inside", "boundaries"),
}
# The keys of `syntax.sums`, which cannot be imported without Pygments.
SYNTAX_SUMS = (
    *("lexed_tokens", "identifiers", "identifier_tokens"),
    *("comment_tokens", "string_tokens", "name_tokens", "indentation_tokens"),
    *("boundaries", "boundaries_inside"),
)


class Counts(NamedTuple):
    """The result of a count: a row for each file and tokenizer, and what was left out."""

    table: Columns
    # The frame's `attrs`, such as "skipped" and "bad_rows".
    notes: dict[str, Any]
    # The files with text that was not counted.
    uncounted: list[str]

    def frame(self) -> pd.DataFrame:
        frame = frame_of(self.table)
        frame.attrs.update(self.notes.items())
        return frame


def with_ratios(table: Columns) -> Columns:
    ratios = {
        name: (table[above] / np.where(table[below] > 0, table[below], np.nan)).round(4)
        for name, (above, below) in RATIOS.items()
        if above in table
    }
    return table | ratios


def frame_of(table: Columns) -> pd.DataFrame:
    from explorer.core.frames import Frame

    return Frame(table).astype({name: "Int64" for name in SYNTAX_SUMS if name in table})


def totals(table: Columns | pd.DataFrame, *by: str) -> Columns:
    """Sums for each tokenizer, within each value of the columns `by`."""
    keys, groups = [*by, "tokenizer"], defaultdict(list)
    for row, key in enumerate(zip(*(table[name] for name in keys), strict=True)):
        groups[key].append(row)
    sums = {name: np.array([key[n] for key in groups], object) for n, name in enumerate(keys)}
    for name in map(str, table):
        if name not in (*keys, "language"):
            column, add = np.asarray(table[name]), ADDITIONS.get(name, _sum)
            added = [add(column[rows]) for rows in groups.values()]
            sums["files" if name == "file" else name] = np.array(added)
    return with_ratios(sums)


def _sum(figures: NDArray[Any]) -> Any:
    """The sum of the figures. If no file has one, as for want of a lexer, NaN and not zero."""
    return np.nan if np.isnan(figures).all() else np.nansum(figures)


def grouped(frame: pd.DataFrame, *by: str) -> pd.DataFrame:
    return frame_of(totals(frame, *by))


def tree(table: Columns) -> Columns:
    """Sums for each folder with all that is below it, from the one that holds every file."""
    chains = [PurePath(name).parents[::-1] for name in table["file"]]
    shared = sum(len(set(level)) == 1 for level in zip(*chains, strict=False))
    pairs = [
        (row, str(up)) for row, chain in enumerate(chains) for up in chain[max(shared - 1, 0) :]
    ]
    rows, folders = map(list, zip(*pairs, strict=True))
    repeated = {name: column[rows] for name, column in table.items()}
    return totals(repeated | {"folder": np.array(folders, object)}, "folder")


def rows_of(table: Columns) -> list[dict[str, Any]]:
    lists = [column.tolist() for column in table.values()]
    return [dict(zip(table, values, strict=True)) for values in zip(*lists, strict=True)]


def largest_first(table: Columns, by: str, most: int | None = None) -> Columns:
    """The rows of the `most` values of `by` that cost any tokenizer the most tokens."""
    order = np.argsort(-table["tokens"], kind="stable")
    ranks = {value: rank for rank, value in enumerate(dict.fromkeys(table[by][order]))}
    rank_of_row = np.array([ranks[value] for value in table[by]])
    kept = np.argsort(rank_of_row, kind="stable")[: (rank_of_row < (most or len(ranks))).sum()]
    return {name: column[kept] for name, column in table.items()}


def verdict(table: Columns | pd.DataFrame, bad_rows: int = 0) -> str:
    """The sentence that says which tokenizer is the cheapest."""
    caveat = f" That leaves out {plural(bad_rows, 'bad row')}." if bad_rows else ""
    return _ranking(table) + caveat if len(table["file"]) else "No file could be counted."


def _ranking(table: Columns | pd.DataFrame) -> str:
    """Ranks only the tokenizers that kept all the text of every file."""
    everyone, count = rows_of(totals(table)), len(set(table["file"]))
    fair = [row for row in everyone if row["files"] == count and not row.get("lossy")]
    fair.sort(key=lambda row: row["tokens"])
    files, others = plural(count, "file"), [row["tokenizer"] for row in everyone if row not in fair]
    aside = f"; not ranked, for losing text: {listed(others, 6)}" if others else ""
    if not fair:
        return f"No tokenizer keeps all the text of {files}, so none is called the cheapest."
    best, worst = fair[0], fair[-1]
    if best["tokens"] == worst["tokens"]:
        need = "needs" if len(fair) == 1 else "each need"
        names = listed([row["tokenizer"] for row in fair], 6)
        return f"{names} {need} {plural(best['tokens'], 'token')} for {files}{aside}."
    if "lossy" not in table:
        aside += " (a fast count does not check for lost text)"
    return (
        f"{best['tokenizer']} is the cheapest on {files}: {best['tokens']:,} tokens, "
        f"{1 - best['tokens'] / worst['tokens']:.0%} fewer than {worst['tokenizer']}{aside}."
    )


def by_file(frame: pd.DataFrame, row: str = "file") -> pd.DataFrame:
    """Tokens, with a row for each file and a column for each tokenizer."""
    table = frame.pivot_table("tokens", row, "tokenizer", aggfunc="sum", sort=False)
    return table[list(frame["tokenizer"].unique())]


def most_different(frame: pd.DataFrame) -> list[str]:
    """Files, by how many tokens lie between their lowest count and their highest."""
    table = by_file(frame)
    gap = table.max(axis=1) - table.min(axis=1)
    return list(gap.sort_values(ascending=False, kind="stable").index)


def as_csv(frame: pd.DataFrame, shown: Callable[[str], str] = str) -> str:
    def inert(value: object) -> object:
        if not isinstance(value, str):
            return value
        # A spreadsheet runs a cell that starts like a formula.
        is_formula = value.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
        return f"'{shown(value)}" if is_formula else shown(value)

    texts = frame.select_dtypes(exclude=["number", "bool"])
    return frame.assign(**{str(name): texts[name].map(inert) for name in texts}).to_csv(
        index=False, lineterminator="\r\n"
    )


def as_json(frame: pd.DataFrame) -> str:
    return json.dumps(json.loads(frame.to_json(orient="records")), indent=1)
