"""Detects heavy traffic: so many edits that the server should do less work for each."""

import math
import time
from collections import deque

HEAVY_EDITS_PER_SECOND = 25
_recent = deque([-math.inf] * HEAVY_EDITS_PER_SECOND, maxlen=HEAVY_EDITS_PER_SECOND)


def note_edit() -> None:
    _recent.append(time.monotonic())


def is_heavy() -> bool:
    return _recent[-1] - _recent[0] < 1
