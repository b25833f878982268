"""Reads a pasted value, as JSON or as Python prints it."""

import ast
import json
import warnings
from typing import Any

from explorer.core.errors import ExplorerError
from explorer.runtime import policy

FIX = "Paste one request, record or list of messages, as JSON or as Python prints it."


def read_literal(text: str) -> Any:
    policy.require_size("The chat", len(text), policy.current().prompt_bytes, "Shorten it.")
    text = text.lstrip("\ufeff").strip()
    if not text:
        raise ExplorerError(f"There is nothing to read. {FIX}")
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        mistake = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        if error.pos == len(text) or error.msg.startswith("Unterminated"):
            mistake = f"it is cut short ({mistake})"
        elif error.msg == "Extra data":
            mistake = f"a second value starts on line {error.lineno}"
    except (RecursionError, ValueError):
        mistake = "it is nested too deeply, or a number is too long"
    try:
        with warnings.catch_warnings(action="ignore"):  # Of escapes that Python does not know.
            value = ast.literal_eval(text)
        # Through JSON, so that sets, bytes and "..." are refused here.
        return json.loads(json.dumps(value))
    except SyntaxError as error:
        if text.lstrip("[{( \n").startswith("'"):
            mistake = f"{error.msg} at line {error.lineno}"
    except (ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise ExplorerError(f"This cannot be read: {mistake}. {FIX}")
