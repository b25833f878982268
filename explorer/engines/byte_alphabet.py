"""GPT-2's way to write any byte as a printable character: a space is `Ġ`, a newline `Ċ`."""

_PRINTABLE = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
_TO_BYTE = {256 + place: byte for place, byte in enumerate(_OTHERS)}


def spelling(piece: str) -> bytes:
    """The bytes of a piece. One that is not written in this alphabet stands for itself."""
    try:
        return piece.translate(_TO_BYTE).encode("latin-1")
    except UnicodeEncodeError:
        return piece.encode()
