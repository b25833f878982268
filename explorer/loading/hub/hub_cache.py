"""The Hub client's cache on disk. Only this file knows its layout."""

import shutil
from contextlib import suppress
from pathlib import Path

from explorer.loading.hub.address import Address
from explorer.runtime import policy


def snapshot(address: Address) -> dict[str, Path]:
    """The cached files of a repo, by their names in it."""
    from huggingface_hub import constants

    repo = Path(constants.HF_HUB_CACHE, "models--" + address.repo.replace("/", "--"))
    folder = _snapshot_folder(repo, address.revision or "main")
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path for path in files}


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
