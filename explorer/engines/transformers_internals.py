"""Imports transformers quietly, and holds every use of its private parts."""

import logging
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

# A class that overrides one of these methods does more than run its `tokenizers` backend.
ENCODING_METHODS = {"encode", "encode_plus", "_encode_plus"}
# In both, the first name is that of transformers 5, and the second that of 4.
BASE_CLASSES = {"TokenizersBackend", "PreTrainedTokenizerFast", "PreTrainedTokenizerBase"}
PYTHON_CLASSES = {"PythonBackend", "PreTrainedTokenizer"}
# `catch_warnings` restores the wrong filters if two threads interleave.
_lock = threading.RLock()
# False in a worker that only tokenizes. PyTorch would cost it seconds, and 600 MB with CUDA.
may_use_torch = True


@contextmanager
def quiet() -> Iterator[None]:
    """Import transformers, and hide its advice to this thread on PyTorch and deprecations."""
    thread, logger = threading.get_ident(), logging.getLogger("transformers")

    def is_shown(record: logging.LogRecord) -> bool:
        return record.thread != thread or record.levelno > logging.WARNING

    with _lock, warnings.catch_warnings(action="ignore"), ExitStack() as undo:
        logger.addFilter(is_shown)
        undo.callback(logger.removeFilter, is_shown)
        _import_transformers()  # This adds the handler that its other loggers use.
        for handler in [*logger.handlers, *logging.root.handlers]:
            handler.addFilter(is_shown)
            undo.callback(handler.removeFilter, is_shown)
        yield


def _import_transformers() -> None:
    """transformers looks for torch only here, so hiding it now leaves it to anyone else later."""
    with ExitStack() as undo:
        if not may_use_torch and "torch" not in sys.modules:
            sys.modules["torch"] = None  # type: ignore[assignment]
            undo.callback(sys.modules.pop, "torch")
        import transformers  # noqa: F401


@cache
def chat_template_utils() -> Any:
    """The module with `render_jinja_template` and `get_json_schema`, which need no tokenizer."""
    with quiet():
        from transformers.utils import chat_template_utils

    return chat_template_utils


def overrides_encoding(tokenizer: object) -> bool:
    subclasses = (cls for cls in type(tokenizer).__mro__ if cls.__name__ not in BASE_CLASSES)
    return any(ENCODING_METHODS & set(vars(cls)) for cls in subclasses)


def is_pure_python(tokenizer: object) -> bool:
    return any(cls.__name__ in PYTHON_CLASSES for cls in type(tokenizer).__mro__)
