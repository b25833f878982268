import errno

import pytest

import explorer
from explorer.core.errors import ExplorerError, LoadingWarning, explained, reporting_bugs


@pytest.mark.parametrize("guard", [reporting_bugs, lambda: explained("It failed")])
def test_a_full_disk_is_named_with_its_folder(guard):
    with pytest.raises(ExplorerError, match=r"^The disk is full, at /full"), guard():
        raise OSError(errno.ENOSPC, "No space left on device", "/full/copy.json")


def test_a_files_name_in_an_error_cannot_steer_the_terminal():
    with pytest.raises(ExplorerError) as raised:
        explorer.count("a\x1b[2J.txt", "bytes")
    assert raised.exconly().endswith("a⟨ESC⟩[2J.txt does not exist. Check the path.")
    assert str(LoadingWarning("a\x1b[2J")) == "a⟨ESC⟩[2J"
