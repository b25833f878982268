"""The DataFrame that every public function returns.

pandas prints a cell's control characters as they are, so an ESC in a file's name or a token would
steer the terminal. This one prints ⟨ESC⟩, as do its slices and columns. The values stay exact.
"""

from typing import Any

import pandas as pd

from explorer.core.wording import spelled_out


class _PrintsSafely:
    def to_string(self, *args: Any, **options: Any) -> Any:
        """As pandas' own, which `print` calls. It gives None if it wrote to a buffer."""
        text = super().to_string(*args, **options)  # type: ignore[misc]
        return text and spelled_out(text)


class Series(_PrintsSafely, pd.Series):
    # pandas makes each result from these.
    _constructor = property(lambda _: Series)
    _constructor_expanddim = property(lambda _: Frame)


class Frame(_PrintsSafely, pd.DataFrame):
    _constructor = property(lambda _: Frame)
    _constructor_sliced = property(lambda _: Series)
