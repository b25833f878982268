import errno

import pytest

from explorer.core.errors import ExplorerError, explained, reporting_bugs


@pytest.mark.parametrize("guard", [reporting_bugs, lambda: explained("It failed")])
def test_a_full_disk_is_named_with_its_folder(guard):
    with pytest.raises(ExplorerError, match=r"^The disk is full, at /full"), guard():
        raise OSError(errno.ENOSPC, "No space left on device", "/full/copy.json")
