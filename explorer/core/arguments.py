"""Validates the arguments of public functions."""

from numbers import Integral

from explorer.core.errors import ExplorerError


def whole_number(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """The argument `name` as an int. numpy's integers are taken, and True, 2.0 and "2" are not."""
    number = int(value) if isinstance(value, Integral) and not isinstance(value, bool) else None
    if number is None or number < least or (most is not None and number > most):
        allowed = f"{least:,} or more" if most is None else f"from {least:,} to {most:,}"
        raise ExplorerError(f"{name} is {value!r}. Give a whole number, {allowed}.")
    return number
