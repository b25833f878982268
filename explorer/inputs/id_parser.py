"""Reads ids as logs print them: lists, tensors, arrays and `input_ids` dictionaries."""

import re
from typing import NamedTuple

from explorer import policy
from explorer.drawing.invisible import quoted
from explorer.errors import ExplorerError

KEY = re.compile(r"""(?<![\w.])["']?([A-Za-z_]\w{0,40})["']?\s{0,9}[:=]""")
OPTION = re.compile(
    r"\b(?:device|dtype|shape|size|grad_fn|requires_grad)\s{0,9}=\s{0,9}"
    r"(?:\([^()]{0,99}\)|[^\s,()\[\]]{1,99})"
)
WRAPPER = re.compile(r"(?<![\w.])[A-Za-z_][\w.]{0,40}\(|<tf\.Tensor:")
PART = re.compile(r"[\[\]\n]|[^\s\[\](){}<>,;\"']+")
NUMBER = re.compile(r"([-+]?[0-9]{1,18})(\.0*)?")
ID_KEYS = ("input_ids", "ids", "token_ids", "tokens", "labels")


class IdRow(NamedTuple):
    ids: list[int]
    # The attention mask, if one was pasted.
    mask: list[int] | None = None


def parse_ids(text: str) -> list[IdRow]:
    policy.require_size("The list of ids", len(text), policy.current().ids_bytes, "Paste fewer.")
    text = text.lstrip("\ufeff").replace("\N{MINUS SIGN}", "-").replace("\r", "\n")
    before, *rest = KEY.split(WRAPPER.sub("(", OPTION.sub("", text)))
    fields: dict[str, str] = {}
    for key, value in zip(rest[::2], rest[1::2], strict=True):
        fields[key.lower()] = f"{fields.get(key.lower(), '')}\n{value}"
    key = next((key for key in ID_KEYS if key in fields), next(iter(fields), ""))
    if fields and key not in ID_KEYS and (len(fields) > 1 or re.search(r"\d", before)):
        raise ExplorerError("There is no input_ids here. Paste only the list of ids.")
    rows = _rows(fields.get(key, before))
    masks = _rows(fields.get("attention_mask", ""))
    if list(map(len, masks)) == list(map(len, rows)):
        return list(map(IdRow, rows, masks))
    return list(map(IdRow, rows))


def _rows(text: str) -> list[list[int]]:
    if "..." in text or "…" in text:
        raise ExplorerError(
            "These ids are abbreviated: the “...” stands for ids that were not printed. "
            "Print them all with tensor.tolist()."
        )
    bracketed = "[" in text
    rows: list[list[int]] = [[]]
    # A line that ends in a comma was only wrapped.
    for part in PART.findall(re.sub(r",[ \t]{0,99}\n+", ",", text)):
        if number := NUMBER.fullmatch(part):
            rows[-1].append(int(number[1]))
        elif part not in "[]\n":
            raise ExplorerError(f"{quoted(part)} is not an id. Paste whole numbers, as in [15, 2].")
        elif rows[-1] and (part != "\n" or not bracketed):
            rows.append([])
    rows = [row for row in rows if row]
    if not bracketed and rows and all(len(row) == 1 for row in rows):
        return [[row[0] for row in rows]]
    return rows
