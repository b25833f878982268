import os
import random

import numpy as np
import pytest

from explorer.core.sequences import common_prefix_length, first_difference


def as_text(items):
    return "".join(map(str, items))


@pytest.mark.parametrize(
    ("first", "second"),
    [(list, tuple), (np.array, list), (np.array, np.array), (bytes, bytes), (as_text, as_text)],
)
def test_the_common_prefix_is_that_of_the_standard_library(first, second):
    chance = random.Random(0)
    for _ in range(200):
        a, b = (chance.choices([0, 1], k=chance.randrange(5)) for _ in "ab")
        length = len(os.path.commonprefix([a, b]))  # noqa: RUF071
        assert common_prefix_length(first(a), second(b)) == length
        assert first_difference(first(a), second(b)) == (None if a == b else length)
