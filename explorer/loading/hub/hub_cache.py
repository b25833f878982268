"""The Hub client's cache on disk. Only this file knows its layout."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from explorer.core.errors import ExplorerError
from explorer.loading.hub.address import Address
from explorer.runtime import policy
from explorer.runtime.writing import write_file

# The client keeps each file apart, so a download that is cut leaves half a tokenizer. This folder,
# in a cached repo, has the name and size of each file at each commit, by which that can be told.
FILE_LISTS = ".tokenizer-explorer"


def snapshot(address: Address) -> dict[str, Path]:
    """The cached files of a repo, by their names in it."""
    folder = snapshot_folder(address)
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path for path in files}


def snapshot_folder(address: Address, commit: str | None = None) -> Path:
    """Where the files of a commit belong. By default, the commit that is cached for the address."""
    return _snapshot_folder(_repo_folder(address), commit or address.revision or "main")


def cached_commit(address: Address) -> str | None:
    folder = snapshot_folder(address)
    return folder.name if folder.is_dir() else None


def record_commit(address: Address, commit: str) -> None:
    """Notes the commit that an address means, as the client does after a download."""
    if snapshot_folder(address).name != commit:
        ref = _repo_folder(address) / "refs" / (address.revision or "main")
        ref.parent.mkdir(parents=True, exist_ok=True)
        write_file(ref, commit)


def record_sizes(address: Address, commit: str, sizes: dict[str, int | None]) -> None:
    """Notes the files that a commit has. A read-only cache may be whole, so that is no error."""
    with suppress(OSError, ExplorerError):
        (folder := _repo_folder(address) / FILE_LISTS).mkdir(parents=True, exist_ok=True)
        write_file(folder / Path(commit).name, json.dumps(sizes))


def recorded_sizes(address: Address) -> dict[str, int | None]:
    """The files that the cached commit has on the Hub. Empty if another program cached it."""
    repo, commit = _repo_folder(address), snapshot_folder(address).name
    with suppress(OSError, ValueError):
        return dict(json.loads((repo / FILE_LISTS / commit).read_bytes()))
    return {}


def _repo_folder(address: Address) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, "models--" + address.repo.replace("/", "--"))


def snapshot_in(folder: Path) -> Path | None:
    """The files of a `models--owner--name` folder: main's, or else the newest. None for others."""
    if (main := _snapshot_folder(folder, "main")).is_dir():
        return main
    snapshots = folder.glob("snapshots/*/") if folder.name.startswith("models--") else ()
    return max(snapshots, key=lambda path: path.stat().st_mtime, default=None)


def _snapshot_folder(repo: Path, revision: str) -> Path:
    with suppress(OSError, ValueError):  # A commit has no ref.
        revision = (repo / "refs" / revision).read_text().strip()
    return repo / "snapshots" / revision


def trim(folder: Path) -> None:
    """Delete the oldest repos until the rest fit the limit.

    A file that came through Xet is in `blobs`, outside its repo, which only links to it.
    """
    kept: set[Path] = set()
    with suppress(OSError):  # Another worker may be trimming too.
        shared = [path.resolve() for path in folder.glob("blobs/*/*") if not path.suffix]
        total = 0
        for repo in sorted(folder.glob("models--*"), key=lambda path: -path.stat().st_mtime):
            files = {path.resolve() for path in repo.rglob("*") if path.is_file()}
            total += sum(path.stat().st_size for path in files - kept)
            if total > policy.current().hub_cache_bytes:
                shutil.rmtree(repo, ignore_errors=True)
            else:
                kept |= files
        for path in set(shared) - kept:
            path.unlink()
            path.with_suffix(".refs").unlink(missing_ok=True)
