"""Whether so many are typing that the server should do less for each key."""

import math
import time
from collections import deque

EDITS_A_SECOND = 25
_recent: deque[float] = deque([-math.inf] * EDITS_A_SECOND, maxlen=EDITS_A_SECOND)


def note_edit() -> None:
    _recent.append(time.monotonic())


def is_crowded() -> bool:
    return _recent[-1] - _recent[0] < 1
