import io
import zipfile
from dataclasses import replace

import pytest

import explorer
from explorer import policy
from explorer.server.uploads import Upload, store
from explorer.server.visitors import Visitors
from explorer.web.explore import view


def limit(monkeypatch, **limits):
    monkeypatch.setattr(policy, "LOCAL", replace(policy.LOCAL, **limits))


def test_public_mode_follows_the_space_unless_told_otherwise(monkeypatch):
    assert not policy.current().public
    monkeypatch.setenv("SPACE_ID", "a/b")
    assert policy.current().public
    monkeypatch.setenv("EXPLORER_PUBLIC", "0")
    assert not policy.current().public


@pytest.mark.parametrize("limits", [{"visitors": 1}, {"visitor_seconds": 0}])
def test_a_forgotten_visitors_uploads_are_deleted(limits, monkeypatch):
    visitors = Visitors([])
    path = store(visitors["a"], [Upload("../../x/../y.txt", io.BytesIO(b"a"))], 100)
    assert zipfile.ZipFile(path).namelist() == ["x/y.txt"]
    limit(monkeypatch, **limits)
    visitors["b"]
    visitors.sweep()
    assert not path.exists()


def test_disk_and_memory_are_bounded(monkeypatch):
    limit(monkeypatch, held_bytes=1000, stored_bytes=1000)
    visitors = Visitors([])
    for key in "abc":
        view.view(visitors[key], view.View(visitor="0" * 32, revision=1, edit={"text": "x" * 600}))
    visitors.sweep()
    assert [visitors[key].revision is None for key in "abc"] == [True, False, False]
    with pytest.raises(explorer.ExplorerError, match="no room"):
        visitors.require_room(1001)
