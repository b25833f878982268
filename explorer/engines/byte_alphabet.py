"""GPT-2's way to write any byte as a printable character: a space is `Ġ`, a newline `Ċ`."""

_PRINTABLE = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
# By code point. `translate` is slow for each character that its table lacks.
_TO_BYTE = [*range(256), *_OTHERS]


def spelling(piece: str) -> bytes:
    """The bytes of a piece. One that is not written in this alphabet stands for itself."""
    try:
        return piece.translate(_TO_BYTE).encode("latin-1")
    except UnicodeEncodeError:
        return piece.encode()
