"""Reads a pickle as data. `pickle.load` would call whatever the file names, and this calls nothing.

A pickle is a program for a stack machine. Only the steps that build plain data are known here.
"""

import io
import pickletools
import re
from typing import Any

from explorer.core.errors import ExplorerError
from explorer.runtime import policy

START = re.compile(rb"\x80[\x02-\x05]")
# Each step makes at most one object. A vocabulary of 200,000 with its merges takes two million.
MOST_STEPS = 3_000_000
VALUE = re.compile(r"BININT[12]?|LONG1|BINFLOAT|(SHORT_)?BIN(UNICODE|BYTES)8?")
CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
# How many items a step takes from the stack. The others take all since the last mark.
TAKES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2, "BUILD": 1}
TAKES |= {"STACK_GLOBAL": 2, "REDUCE": 2, "NEWOBJ": 2}
# A plain dictionary stands in for each of these.
CLASSES = ("tiktoken.core Encoding", "collections OrderedDict")
# How protocol 2 writes bytes.
LATIN_1 = "_codecs encode"


def unpickled(data: bytes) -> list[Any]:
    """The objects that were dumped into a file, one after another. A set becomes a list."""
    stream, objects = io.BytesIO(data), list[Any]()
    stack, marks, memo = list[Any](), list[int](), dict[int, Any]()
    steps, room = 0, policy.current().tokenizer_file_bytes
    while stream.tell() < len(data):
        for opcode, argument, _ in pickletools.genops(stream):
            if (step := opcode.name) == "MARK":
                marks.append(len(stack))
            elif step in ("MEMOIZE", "BINPUT", "LONG_BINPUT"):
                memo[len(memo) if argument is None else argument] = stack[-1]
            elif step in ("BINGET", "LONG_BINGET"):
                stack.append(memo[argument])  # type: ignore[index]
            elif step == "STOP":
                objects.append(stack.pop())
                memo.clear()
            elif step not in ("PROTO", "FRAME"):
                _build(step, argument, stack, marks)
            # A short file can repeat a long string any number of times.
            if step in ("BINGET", "LONG_BINGET", "REDUCE") and isinstance(stack[-1], str | bytes):
                room -= len(stack[-1])
            if (steps := steps + 1) > MOST_STEPS or room < 0:
                raise ExplorerError("It holds too much to be a tokenizer. Pickle only that.")
    return objects


def _build(step: str, argument: Any, stack: list[Any], marks: list[int]) -> None:
    """Carries out a step that makes a value, or puts values into a container."""
    if step in ("TUPLE", "APPENDS", "ADDITEMS", "FROZENSET", "SETITEMS"):
        first = marks.pop()
    else:
        first = len(stack) - TAKES.get(step, 0)
    items, stack[first:] = stack[first:], []
    if VALUE.fullmatch(step) or step in CONSTANTS:
        stack.append(CONSTANTS.get(step, argument))
    elif step in ("EMPTY_DICT", "EMPTY_LIST", "EMPTY_SET"):
        stack.append({} if step == "EMPTY_DICT" else [])
    elif step.startswith("TUPLE") or step == "FROZENSET":
        stack.append(tuple(items))
    elif step in ("APPEND", "APPENDS", "ADDITEMS"):
        stack[-1].extend(items)
    elif step in ("SETITEM", "SETITEMS"):
        stack[-1].update(zip(map(_key, items[::2]), items[1::2], strict=True))
    elif step == "BUILD" and isinstance(items[0], str):
        raise ExplorerError(f"It holds only the name of an encoding. Use that: {items[0][:40]}.")
    elif step == "BUILD":
        stack[-1] = items[0]
    elif step.endswith("GLOBAL") and (name := argument or " ".join(items)) in (*CLASSES, LATIN_1):
        stack.append(name)
    elif step == "REDUCE" and items[0] == LATIN_1:
        stack.append(items[1][0].encode("latin-1"))
    elif step in ("REDUCE", "NEWOBJ"):
        stack.append({})
    else:
        what = name.replace(" ", ".")[:80] if step.endswith("GLOBAL") else step
        raise ExplorerError(
            f"It needs {what}, and a pickle's code is never run here. Pickle plain dictionaries "
            "and lists, or name your class as the tokenizer: file.py:Class."
        )


def _key(key: Any) -> Any:
    """A dictionary's key. Nested tuples and huge numbers can make hashing take for ever."""
    parts = key if isinstance(key, tuple) and len(key) == 2 else [key]
    if not all(isinstance(p, str | bytes) or (type(p) is int and abs(p) < 2**32) for p in parts):
        raise ValueError("a key is not a token, an id or a pair")
    return key
