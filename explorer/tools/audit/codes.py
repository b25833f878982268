"""The codes in an audited record's `problems`: which are errors, and which repeat another."""

from collections.abc import Collection

# The codes under which `broken` names what could not be read.
UNUSABLE_ROWS, UNREADABLE_FILES = "unusable-rows", "unreadable-files"
# Each of these says nothing new beside any of the worse codes that it maps to.
REPEATS = {
    "too-long": {"end-cut-off", "nothing-trained", "pair-identical"},
    "end-cut-off": {"nothing-trained", "pair-identical"},
    "nothing-trained": {"pair-identical", "unknown-role"},
    "unknown-token": {"word-without-token", "id-out-of-range"},
    "labels-differ": {"id-out-of-range"},
}


class ErrorCode(str):
    """A code that is an error in this record. In another, the same code may be a warning."""


def is_error(code: str) -> bool:
    return isinstance(code, ErrorCode)


def without_repeats(codes: list[str], ignore: Collection[str] = ()) -> list[str]:
    """The codes under which a record is reported."""
    counted = set(codes).difference(ignore)
    return [code for code in codes if counted.isdisjoint(REPEATS.get(code, ()))]
