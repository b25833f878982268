"""Runs a user's data set and collator so that a later training run does not notice."""

import copy
import inspect
import logging
import pickle
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

MOST_OBJECTS, MOST_ITEMS = 5000, 50
METHODS = ("__call__", "__iter__", "__getitem__")


def reachable(*roots: Any) -> list[Any]:
    """The objects that these hold, and those that the user's own functions among them name."""
    found, seen = list(roots), set(map(id, roots))
    for holder in islice(found, MOST_OBJECTS):
        for part in _parts_of(holder):
            if id(part) not in seen and not isinstance(part, str | int | float):
                seen.add(id(part))
                found.append(part)
    return found


def _parts_of(holder: Any) -> list[Any]:
    if isinstance(holder, type | logging.Logger) or inspect.ismodule(holder) or is_model(holder):
        return []
    if isinstance(holder, dict | list | tuple):
        return list(islice(holder.values() if isinstance(holder, dict) else holder, MOST_ITEMS))
    if isinstance(holder, partial):
        return [holder.func, holder.args, holder.keywords]
    if inspect.ismethod(holder):
        return [holder.__self__, holder.__func__]
    if inspect.isfunction(holder):
        with suppress(ValueError):  # A variable that it closes over is not yet set.
            names = inspect.getclosurevars(holder)
            is_library = "-packages" in inspect.getfile(holder)
            return [*names.nonlocals.values(), *(() if is_library else names.globals.values())]
    methods = (getattr(type(holder), name, None) for name in METHODS)
    return [*getattr(holder, "__dict__", {}).values(), *filter(inspect.isfunction, methods)]


def is_model(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


def copy_of(value: Any, *shared: Any) -> Any:
    """A deep copy that shares these objects and any model. None if it holds a generator or file."""
    models = filter(is_model, reachable(value))
    try:
        return copy.deepcopy(value, {id(part): part for part in (*shared, *models)})
    except (TypeError, RuntimeError, pickle.PicklingError):
        return None


@contextmanager
def keeping_random_state(*holders: Any) -> Iterator[None]:
    """Restores the state of Python's, numpy's and torch's generators, and of those in `holders`."""
    torch = sys.modules.get("torch")
    with_get_state: Any = (np.random.RandomState, *([torch.Generator] if torch else []))
    undo: list[Callable[[], object]] = []
    for one in (random, np.random, torch and torch.default_generator, *reachable(*holders)):
        if one is random or type(one) is random.Random:
            undo.append(partial(one.setstate, one.getstate()))
        elif isinstance(one, np.random.Generator):
            undo.append(partial(setattr, one.bit_generator, "state", one.bit_generator.state))
        elif one is np.random or isinstance(one, with_get_state):
            undo.append(partial(one.set_state, one.get_state()))
    try:
        yield
    finally:
        for restore in undo:
            restore()
