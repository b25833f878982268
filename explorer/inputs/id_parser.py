"""Reads ids as logs print them: lists, tensors, arrays and `input_ids` dictionaries."""

import re
from typing import NamedTuple

from explorer import policy
from explorer.errors import ExplorerError
from explorer.invisible import quoted

IGNORED = -100
ID_KEYS = ("input_ids", "ids", "token_ids", "tokens")
# Where a log has both, `labels` is the decoded text.
LABEL_KEYS = ("label_ids", "labels")
KEY = re.compile(r"""(?<![\w.])["']?([A-Za-z_]\w{0,40})["']?\s{0,9}[:=]""")
BARE_KEY = re.compile(r"\b(input_ids|label_ids|labels|attention_mask)(?=\s{1,9}[(\[])")
OPTION = re.compile(
    r"\btorch\.Size\(\[[\d, ]{0,99}\]\)|"
    r"\b(?:device|dtype|shape|size|grad_fn|requires_grad)\s{0,9}=\s{0,9}"
    r"(?:\([^()]{0,99}\)|[^\s,()\[\]]{1,99})"
)
LEVEL = r"(?:DEBUG|INFO|WARNING|ERROR)"
TIME = r"\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[-+]\d\d:?\d\d)?"
DATE = r"\d{2,4}[-/]\d\d[-/]\d{2,4}"
LOG_PARTS = (
    rf"\[(?:[Rr]ank|{LEVEL}|{DATE}|{TIME})[^\[\]\n]{{0,99}}\]",
    r"\[[A-Za-z][\w.]{0,40}\](?=[:\[])",
    rf"(?:{DATE}[ T_]{{1,2}})?{TIME}",
    rf"{LEVEL}\b(?::[\w.]{{1,60}}:| {{1,9}}[-|] [A-Za-z_][\w.:<>]{{0,80}} [-|](?= ))?",
)
# What a logger puts before a line: a rank, a time, a level and a name.
LOG_PREFIX = re.compile(
    rf"^(?: {{0,9}}(?:{'|'.join(LOG_PARTS)})(?: ?(?:>>|[:|]|-(?= )))?){{1,9}}", re.M
)
WRAPPER = re.compile(r"(?<![\w.])[A-Za-z_][\w.]{0,40}\(|<tf\.Tensor:")
PART = re.compile(r"[\[\]\n]|[^\s\[\](){}<>,;\"']+")
NUMBER = re.compile(r"([-+]?[0-9]{1,18})(\.0*)?")


class IdRow(NamedTuple):
    ids: list[int]
    # The attention mask and the labels, if they were pasted.
    mask: list[int] | None = None
    labels: list[int] | None = None
    # Labels that do not fit the ids, as in translation, are rows of their own.
    is_labels: bool = False


def parse_ids(text: str) -> list[IdRow]:
    policy.require_size("The list of ids", len(text), policy.current().ids_bytes, "Paste fewer.")
    text = text.lstrip("\ufeff").replace("\N{MINUS SIGN}", "-").replace("\r", "\n")
    bare = WRAPPER.sub("(", OPTION.sub("", LOG_PREFIX.sub("", text)))
    before, *rest = KEY.split(BARE_KEY.sub(r"\1:", bare))
    fields: dict[str, str] = {}
    for key, value in zip(rest[::2], rest[1::2], strict=True):
        if value.strip(" \n,()"):
            fields[key.lower()] = f"{fields.get(key.lower(), '')}\n{_lists_of(value)}"
    known = [key for key in (*ID_KEYS, *LABEL_KEYS) if key in fields]
    if fields and not known and (len(fields) > 1 or re.search(r"\d", before)):
        raise ExplorerError("There is no input_ids here. Paste only the list of ids.")
    key = next(iter(known or fields), "")
    rows = _rows(fields.get(key, before if not rest or re.search(r"\d", before) else ""))
    if not rows and "torch.Size" in text:
        raise ExplorerError("This is a tensor's shape, and not its ids. Print the tensor itself.")
    label_key = next((name for name in LABEL_KEYS if name in fields and key in ID_KEYS), "")
    masks, labels = _rows(fields.get("attention_mask", "")), _rows(fields.get(label_key, ""))

    def fitting(others: list[list[int]]) -> list[list[int]] | list[None]:
        return others if list(map(len, others)) == list(map(len, rows)) else [None] * len(rows)

    found = list(map(IdRow, rows, fitting(masks), fitting(labels)))
    return found + [IdRow(row, is_labels=True) for row in labels if fitting(labels) is not labels]


def _lists_of(value: str) -> str:
    """A field's value, without any words that follow its last list."""
    lists, bracket, after = value.rpartition("]")
    return lists + bracket if bracket and re.search("[A-Za-z]", after) else value


def _rows(text: str) -> list[list[int]]:
    if "..." in text or "…" in text:
        raise ExplorerError(
            "These ids are abbreviated: the “...” stands for ids that were not printed. "
            "Print them all with tensor.tolist()."
        )
    bracketed = "[" in text
    rows: list[list[int]] = [[]]
    # A line that ends in a comma was only wrapped, unless the last one does so too.
    if not text.rstrip().endswith(","):
        text = re.sub(r",[ \t]{0,99}\n+", ",", text)
    for part in PART.findall(text):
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
