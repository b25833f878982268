"""Reads token ids as logs print them: lists, tensors, arrays and `input_ids` dictionaries."""

import re

from explorer.core.errors import ExplorerError
from explorer.core.wording import quoted
from explorer.prompts.trainer.columns import LOSS_MASKS
from explorer.prompts.trainer.id_row import IdRow
from explorer.runtime import policy

ID_KEYS = ("input_ids", "ids", "token_ids", "prompt_token_ids", "output_ids", "tokens")
# Where a log has both, `labels` is the decoded text.
LABEL_KEYS = ("label_ids", "labels")
MASK_KEYS = ("attention_mask", *LOSS_MASKS)
KEY = re.compile(r"""(?<![\w.])["']?([A-Za-z_]\w{0,40})["']?\s{0,9}[:=]""")
BARE_KEY = re.compile(r"\b(\w{1,20}_(?:ids|masks?)|labels)(?=\s{1,9}[(\[])", re.I)
# A label that is a Python expression: a name, then subscripts, calls and attributes.
TRAILER = (
    r"""\[["']([^\[\]\n"']{1,40})["']\]|\.([A-Za-z_]\w{0,40})|"""
    r"\[[^\[\]\n]{0,40}\]|\([^()\n]{0,60}\)"
)
EXPRESSION = re.compile(
    rf"(?<![\w.<])(?P<name>[A-Za-z_]\w{{0,40}})(?P<trailers>(?:{TRAILER}){{1,9}}+)"
    r"""(?:(?P<sign>["']? {0,9}[:=])|(?=\s[^\[\]\n:=]{0,30}\[))"""
)
# Attributes that give the same numbers in another form.
CONVERSIONS = {"tolist", "cpu", "cuda", "numpy", "detach", "clone", "to", "long", "int", "data"}
CONVERSIONS |= {"squeeze", "unsqueeze", "flatten", "view", "reshape"}
# A key in two words, such as "Label IDs". Its last word alone would name another column.
SPACED_KEY = re.compile(
    r"\b(input|label|position|type|attention|completion|assistant|loss)[ -](ids|masks?)\b", re.I
)
# The innermost brackets that start with a number, or with the "..." of an abbreviated tensor.
NUMBER_LIST = re.compile(r"\[\s{0,99}\(?(?:[-+]?\d{1,18}[.,;)\s][^\[\]]*|[-+]?\d{1,18})\]|\.\.\.,")
SHAPE = r"torch\.Size\(\[[\d, ]{0,99}\]\)"
OPTION = re.compile(
    rf"\b{SHAPE}|\b(?:device|dtype|shape|size|grad_fn|requires_grad)\s{{0,9}}=\s{{0,9}}"
    rf"(?:{SHAPE}|\([^()]{{0,99}}\)|[^\s,()\[\]]{{1,99}})"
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
# The inside of a long list. It is longer than any pattern above can span, so none need search it.
LONG_RUN = re.compile(r"(?<=[0-9][, ])((?: ?[0-9]{1,18}[, ]){60,}+)")
# A run of plain numbers, which are read at once, or else one bracket, line break or word.
PART = re.compile(r"((?:[0-9]{1,18}[, ]++)++)|([\[\]\n]|[^\s\[\](){}<>,;\"']+)")
NUMBER = re.compile(r"([-+]?[0-9]{1,18})(\.0*)?")


def parse_ids(text: str) -> list[IdRow]:
    policy.require_size("The list of ids", len(text), policy.current().ids_bytes, "Paste fewer.")
    text = text.lstrip("\ufeff").replace("\N{MINUS SIGN}", "-").replace("\r", "\n")
    parts = LONG_RUN.split(LOG_PREFIX.sub("", text))
    parts[::2] = map(_with_plain_keys, parts[::2])
    fields = _fields("".join(parts))
    key = _key_of_ids(fields)
    rows = _rows(fields.get(key, ""))
    if not rows and "torch.Size" in text:
        raise ExplorerError("This is a tensor's shape, and not its ids. Print the tensor itself.")
    labelled = (fields[name] for name in LABEL_KEYS if name in fields and key not in LABEL_KEYS)
    columns = {name: _rows(fields.get(name, "")) for name in MASK_KEYS}
    columns["labels"] = labels = _rows(next(labelled, ""))
    shape = list(map(len, rows))
    fitting = {name: lists for name, lists in columns.items() if list(map(len, lists)) == shape}
    if unfit := [
        name for name in columns if name != "labels" and columns[name] and name not in fitting
    ]:
        raise ExplorerError(f"{unfit[0]} has another shape than the ids. Paste both whole.")
    found = [
        IdRow.of({"input_ids": ids} | {name: lists[at] for name, lists in fitting.items()})
        for at, ids in enumerate(rows)
    ]
    return found if "labels" in fitting else found + [IdRow(row, is_target=True) for row in labels]


def _with_plain_keys(text: str) -> str:
    """A log with each column named as `key:`, flags as numbers, and no `tensor` or `dtype=…`."""
    text = re.sub(
        r"\b(?:[Tt]rue|[Ff]alse)(?=[,\]])", lambda flag: str(int(flag[0][0] in "Tt")), text
    )
    bare = WRAPPER.sub("(", OPTION.sub("", EXPRESSION.sub(_as_key, text)))
    return BARE_KEY.sub(r"\1:", SPACED_KEY.sub(r"\1_\2", bare))


def _as_key(expression: re.Match[str]) -> str:
    """The column that an expression names: `batch["labels"][0].tolist()=` gives `labels=`."""
    trailers = list(re.finditer(TRAILER, expression["trailers"]))
    names = [expression["name"], *filter(None, (found[1] or found[2] for found in trailers))]
    key = next((name for name in reversed(names) if name not in CONVERSIONS), names[0])
    is_indexed = any(found[0].startswith("[") for found in trailers)
    if expression["sign"] or is_indexed or key in (*ID_KEYS, *LABEL_KEYS, *MASK_KEYS):
        return f" {key}{(expression['sign'] or ':')[-1]}"
    return expression[0]  # A value, such as tensor([1, 2]).


def _fields(text: str) -> dict[str, str]:
    """What follows each key, by the key in lower case. What comes before any key is under ""."""
    before, *rest = KEY.split(text)
    fields = {"": _lists_of(before)} if not rest or re.search(r"\d", before) else {}
    for key, value in zip(rest[::2], rest[1::2], strict=True):
        if value.strip(" \n,()"):
            fields[key.lower()] = f"{fields.get(key.lower(), '')}\n{_lists_of(value)}"
    return fields


def _key_of_ids(fields: dict[str, str]) -> str:
    """A key that is known to hold ids, or else the only one with a list of numbers."""
    listing = [key for key, value in fields.items() if NUMBER_LIST.search(value)]
    known = [key for key in (*ID_KEYS, *LABEL_KEYS) if key in (listing or fields)]
    others = listing or list(fields)
    if not known and len(others) > 1:
        raise ExplorerError("There is no input_ids here. Paste only the list of ids.")
    return next(iter(known or others), "")


def _lists_of(value: str) -> str:
    """A field's lists of numbers, without a log's words around them. With none, the whole field."""
    is_prose = re.search(r"[A-Za-z]|\][^\[\]]*\.\s*$", value)
    return " ".join(NUMBER_LIST.findall(value) if is_prose else ()) or value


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
    for run, part in PART.findall(text):
        if run:
            rows[-1] += map(int, run.replace(",", " ").split())
        elif number := NUMBER.fullmatch(part):
            rows[-1].append(int(number[1]))
        elif part not in "[]\n":
            raise ExplorerError(f"{quoted(part)} is not an id. Paste whole numbers, as in [15, 2].")
        elif rows[-1] and (part != "\n" or not bracketed):
            rows.append([])
    rows = [row for row in rows if row]
    if not bracketed and rows and all(len(row) == 1 for row in rows):
        return [[row[0] for row in rows]]
    return rows
