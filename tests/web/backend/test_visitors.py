import io
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pytest

import explorer
from explorer.core import errors
from explorer.loading.spec import Spec
from explorer.runtime import policy
from explorer.web.backend import user_tokenizers
from explorer.web.backend.uploads import Upload, store
from explorer.web.backend.visitors import Visitors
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


def test_several_zips_are_extracted_under_their_names_within_one_limit():
    def uploads():
        for name in ("a.zip", "b.ZIP", "repo/data.zip"):
            packed = io.BytesIO()
            with zipfile.ZipFile(packed, "w") as archive:
                archive.writestr("x.txt", "x" * 60)
            yield Upload(name, io.BytesIO(packed.getvalue()))

    visitor = (visitors := Visitors([]))["a"]
    path = store(visitor, list(uploads()), 120)
    assert zipfile.ZipFile(path).namelist() == ["a.zip/x.txt", "b.ZIP/x.txt", "repo/data.zip"]
    with pytest.raises(explorer.ExplorerError, match=r"b\.ZIP, extracted"):
        store(visitor, list(uploads()), 119)
    visitors.forget("a")


def test_disk_and_memory_are_bounded(monkeypatch):
    limit(monkeypatch, held_bytes=1000, stored_bytes=1000)
    visitors = Visitors([])
    for key in "abc":
        view.view(
            visitors[key], view.ViewRequest(visitor="0" * 32, revision=1, edit={"text": "x" * 600})
        )
    visitors.sweep()
    assert [visitors[key].revision is None for key in "abc"] == [True, False, False]
    with pytest.raises(explorer.ExplorerError, match="no room"):
        visitors.require_room(1001)


def test_visitors_come_and_go_while_others_upload(request):
    visitors, folders = Visitors([]), set()
    request.addfinalizer(partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(1e-5)

    def upload(turn):
        visitors.require_room(1)
        visitor = visitors[str(turn % 3)]
        with suppress(explorer.ExplorerError):  # The visitor has left meanwhile.
            path = store(visitor, [Upload("a", io.BytesIO(b"a"))], 100)
            folders.add(path.parent)
            user_tokenizers.define(visitor, Spec("upload", str(path), f"own {turn % 7}"))
        if turn % 5 == 0:
            visitors.forget(str(turn % 3))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(upload, range(600)))
    for key in "012":
        visitors.forget(key)
    [folder] = folders
    assert list(folder.iterdir()) == []


def test_a_fault_with_one_visitor_does_not_end_the_sweep(monkeypatch):
    visitors, logged = Visitors([]), []
    path = visitors["idle"].new_file()
    monkeypatch.setattr(visitors["faulty"], "held_bytes", lambda: 1 / 0)
    monkeypatch.setattr(errors.log, "error", lambda *words: logged.append(words))
    visitors._all["idle"].seen -= policy.current().visitor_seconds + 1
    visitors.sweep()
    visitors.forget("faulty")
    assert not path.exists()
    assert logged[0][-1] == "ZeroDivisionError"
