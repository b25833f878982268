"""Tokenizers that are Python: a live object, or a class in the user's file."""

import ast
import importlib
import inspect
import json
import os
import sys
import threading
from pathlib import Path
from types import ModuleType
from typing import Any

import sentencepiece
import tiktoken
import tokenizers

from explorer.core.errors import ExplorerError, explained
from explorer.engines import transformers
from explorer.engines.custom import users_code
from explorer.engines.engine import Engine
from explorer.engines.huggingface import HuggingFaceEngine
from explorer.engines.ranks import RankEngine, RankTable
from explorer.engines.spm import SentencePieceEngine
from explorer.loading.class_contents import examined
from explorer.loading.hub.address import Address
from explorer.loading.spec import CODE

_import_lock = threading.RLock()


def adopt(target: Any) -> Engine:
    """An engine for an object, class or factory. A library's own object is copied, not changed."""
    if inspect.isclass(target) or (callable(target) and not hasattr(target, "encode")):
        with users_code(f"{getattr(target, '__name__', 'The factory')}() failed"):
            target = target()
    methods = (getattr(target, name, None) for name in ("encode", "decode"))
    if not all(map(callable, methods)):
        raise ExplorerError(
            f"This {type(target).__name__} is not a tokenizer. "
            "Give a name, or something with encode(text) and decode(ids), and check the order of "
            "the arguments."
        )
    return _library_engine(target) or examined(target, _library_engine)


def _library_engine(target: Any) -> Engine | None:
    """The engine for a library's own tokenizer. None for any other object."""
    # A subclass with an `encode` of its own must be asked, not copied.
    owner = next((cls for cls in type(target).__mro__ if "encode" in vars(cls)), object)
    if owner is tiktoken.Encoding:
        return RankEngine(RankTable.of(target))
    if owner is sentencepiece.SentencePieceProcessor:
        return SentencePieceEngine(target.serialized_model_proto())
    if owner is tokenizers.Tokenizer or owner.__module__.startswith("tokenizers."):
        with explained("This tokenizer cannot be copied", "Wrap it in a class of your own."):
            return HuggingFaceEngine(json.loads(target.to_str()))
    if owner.__module__.startswith("transformers."):
        return transformers.engine_for(target).update_facts(checkpoint=_checkpoint(target))
    return None


def _checkpoint(tokenizer: Any) -> Path | str | None:
    """The folder or the Hub repo that transformers loaded a tokenizer from."""
    name = str(getattr(tokenizer, "name_or_path", None) or "")
    if name and os.path.isdir(name):  # noqa: PTH112 (Path raises on a name that is no path)
        return Path(name).absolute()
    return name if Address.parse(name) else None


def engine_for(location: str) -> Engine:
    """The tokenizer at `file.py:Name`, or at `file.py:Name(...)` with literal arguments."""
    code = CODE.fullmatch(location)
    assert code
    path, expression = Path(code[1]), code[2]
    try:
        node = ast.parse(expression.strip(), mode="eval").body
        call = node if isinstance(node, ast.Call) else None
        args = [ast.literal_eval(arg) for arg in call.args] if call else []
        options = {str(k.arg): ast.literal_eval(k.value) for k in call.keywords} if call else {}
    except (SyntaxError, ValueError):
        raise ExplorerError(
            f'{expression} is not a name or a call with literal arguments. Write Tok or Tok("x").'
        ) from None
    target: Any = _imported(path)
    for name in ast.unparse(call.func if call else node).split("."):
        if not hasattr(target, name):
            classes = [key for key, value in vars(target).items() if hasattr(value, "decode")]
            fix = f"Try {' or '.join(classes[:3])}." if classes else "Check the name."
            raise ExplorerError(f"{path.name} has no {name}. {fix}")
        target = getattr(target, name)
    if call:
        with users_code(f"{expression} failed"):
            target = target(*args, **options)
    return adopt(target)


def _imported(path: Path) -> ModuleType:
    """Import a file as its owner would, so that sibling and relative imports both work."""
    if not path.is_file():
        raise ExplorerError(f"{path} does not exist. Check the path before the colon.")
    root = path.parent
    while (root.parent / "__init__.py").exists():
        root = root.parent
    for folder in map(str, (Path.cwd(), root.parent, path.parent)):
        if folder not in sys.path:
            sys.path.insert(0, folder)
    # A package of its own keeps the user's tokenizer.py apart from any other of that name.
    package = f"_users_{len(sys.modules)}_{abs(hash(root))}"
    sys.modules[package] = ModuleType(package)
    sys.modules[package].__path__ = [str(root)]
    name = ".".join([package, *path.parent.relative_to(root).parts, path.stem])
    importlib.invalidate_caches()
    # Bytecode is checked by size and whole seconds, which misses a quick edit.
    with _import_lock, users_code(f"{path.name} could not be imported"):
        before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            return importlib.import_module(name)
        finally:
            sys.dont_write_bytecode = before
