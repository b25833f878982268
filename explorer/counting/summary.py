"""Summarizes a count: totals, the cheapest tokenizer, and the table as CSV or JSON."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from explorer.wording import listed, plural

if TYPE_CHECKING:
    import pandas as pd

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
# The fields of `SyntaxSums`, which cannot be imported without Pygments.
SYNTAX_SUMS = (
    *("lexed_tokens", "identifiers", "identifier_tokens"),
    *("comment_tokens", "string_tokens", "name_tokens", "indentation_tokens"),
    *("boundaries", "boundaries_inside"),
)


def with_ratios(frame: pd.DataFrame) -> pd.DataFrame:
    ratios = {
        name: (frame[above] / frame[below].where(frame[below] > 0)).astype(float).round(4)
        for name, (above, below) in RATIOS.items()
        if above in frame
    }
    return frame.assign(**ratios)


def grouped(frame: pd.DataFrame, *by: str) -> pd.DataFrame:
    """Sums for each tokenizer, within each value of the columns `by`."""
    how: dict[str, Any] = {"file": "count", "lossy": "any", "exact": "all"}
    how["encoder"] = lambda names: "+".join(sorted({n for name in names for n in name.split("+")}))
    # Files with no lexer add up to no figure, and not to zero.
    how |= dict.fromkeys(SYNTAX_SUMS, lambda sums: sums.sum(min_count=1))
    keys = [*by, "tokenizer"]
    summed = [column for column in frame if column not in (*keys, "language")]
    sums = frame.groupby(keys, sort=False).agg({c: how.get(str(c), "sum") for c in summed})
    return with_ratios(sums.rename(columns={"file": "files"}).reset_index())


def contenders(frame: pd.DataFrame) -> pd.DataFrame:
    """Totals of the tokenizers that kept all the text of every file, cheapest first."""
    totals = grouped(frame)
    fair = (totals["files"] == frame["file"].nunique()) & ~totals.get("lossy", totals["files"] < 0)
    return totals[fair].sort_values("tokens", kind="stable")


def verdict(frame: pd.DataFrame, bad_rows: int = 0) -> str:
    if frame.empty:
        return "No file could be counted."
    caveat = f" That leaves out {plural(bad_rows, 'bad row')}." if bad_rows else ""
    return _ranking(frame) + caveat


def _ranking(frame: pd.DataFrame) -> str:
    fair, files = contenders(frame), plural(frame["file"].nunique(), "file")
    others = [name for name in frame["tokenizer"].unique() if name not in set(fair["tokenizer"])]
    aside = f"; not ranked, for losing text: {listed(others, 6)}" if others else ""
    if fair.empty:
        return f"No tokenizer keeps all the text of {files}, so none is called the cheapest."
    best, worst = fair.iloc[0], fair.iloc[-1]
    if len(fair) == 1 or best["tokens"] == worst["tokens"]:
        need = "needs" if len(fair) == 1 else "each need"
        names = listed(list(fair["tokenizer"]), 6)
        return f"{names} {need} {best['tokens']:,} tokens for {files}{aside}."
    if "lossy" not in frame:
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
    gap = table.max(axis=1) - table.min(axis=1) if len(table.columns) > 1 else table.max(axis=1)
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
