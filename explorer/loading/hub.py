"""Tokenizer files from the Hugging Face Hub, through its own client and cache."""

import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from explorer import policy
from explorer.errors import ExplorerError, one_line
from explorer.loading.waiting import with_timeout

COMPANIONS = ("tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja")
OLDER_FORMATS = ("tekken.json", "*.model", "*.model.v?", "*.tiktoken", "*vocab.json", "vocab.txt")
OLDER_COMPANIONS = ("*merges.txt", "added_tokens.json")


def cached(repo: str, names: list[str]) -> list[Path] | None:
    from huggingface_hub import try_to_load_from_cache

    found = [try_to_load_from_cache(repo, name) for name in names]
    paths = [Path(path) for path in found if isinstance(path, str)]
    return paths if len(paths) == len(names) else None


def listed_files(repo: str, names: list[str]) -> list[Path]:
    """For the catalogue, which knows its files and so can start with no network."""
    return cached(repo, names) or _download(repo, None, lambda _: names, None)


def repo_files(name: str) -> list[Path]:
    """For any other repo. Its owner may have pushed since, so the Hub is asked first."""
    repo, _, revision = name.partition("@")
    if policy.current().public:
        # Never the owner's cache: it may hold private repos.
        folder = policy.cache_folder() / "visitors-hub"
        _trim(folder)
        return _download(repo, revision or None, _tokenizer_files, folder)
    try:
        return _download(repo, revision or None, _tokenizer_files, None)
    except ExplorerError:
        from huggingface_hub import try_to_load_from_cache

        for file in ("tokenizer.json", "tokenizer_config.json", "vocab.json", "vocab.txt"):
            if isinstance(
                path := try_to_load_from_cache(repo, file, revision=revision or None), str
            ):
                snapshot = Path(path).parent
                names = _tokenizer_files(entry.name for entry in snapshot.iterdir())
                if names:
                    return [snapshot / name for name in names]
        raise


def _tokenizer_files(names: Iterable[str]) -> list[str]:
    top = sorted(name for name in names if "/" not in name)

    def matching(patterns: tuple[str, ...]) -> list[str]:
        return [name for name in top if any(fnmatch(name, pattern) for pattern in patterns)]

    if "tokenizer.json" in top:
        return ["tokenizer.json", *matching(COMPANIONS)]
    older = matching(OLDER_FORMATS)[:4]
    return older and older + matching(COMPANIONS + OLDER_COMPANIONS)[:6]


def _download(
    repo: str, revision: str | None, choose: Callable[[list[str]], list[str]], folder: Path | None
) -> list[Path]:
    import huggingface_hub as client
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    limits = policy.current()
    token = False if limits.public else None

    def fetch(name: str, size: int | None) -> Path:
        if size is None:
            url = client.hf_hub_url(repo, name, revision=revision)
            size = client.get_hf_file_metadata(url, token=token).size
        fix = "Choose a repo with a smaller tokenizer."
        policy.require_size(f"{name} in {repo}", size or 0, limits.tokenizer_file_bytes, fix)
        found = client.hf_hub_download(repo, name, revision=revision, token=token, cache_dir=folder)
        return Path(found)

    try:
        ask = partial(client.model_info, repo, revision=revision, files_metadata=True, token=token)
        info = with_timeout(f"Looking for {repo}", ask, limits.connect_seconds)
        sizes = {file.rfilename: file.size for file in info.siblings or ()}
        if not (names := choose(list(sizes))):
            raise ExplorerError(f"{repo} holds no tokenizer files. Name its base model's repo.")
        return with_timeout(
            f"Downloading {repo}",
            lambda: [fetch(name, sizes.get(name)) for name in names],
            limits.download_seconds,
        )
    except ExplorerError:
        raise
    except Exception as error:
        raise ExplorerError(_why(repo, revision, error)) from error


def _why(repo: str, revision: str | None, error: Exception) -> str:
    from huggingface_hub import errors

    sign_in = "Accept its terms on huggingface.co and set HF_TOKEN"
    if policy.current().public:
        sign_in = "This public page cannot sign in: download its files and drop them here"
    if isinstance(error, errors.GatedRepoError):
        return f"{repo} is gated. {sign_in}."
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{repo} has no revision {revision}. Check the part after the @."
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 404) or isinstance(error, errors.HFValidationError):
        return f"{repo} is not on the Hub, or is private. Check the spelling (owner/name)."
    if status == 403:
        return f"The Hub refused access to {repo}. Check the name, and whether it is gated."
    cause = f"HTTP {status}" if status else one_line(error, 60)
    return f"{repo} could not be downloaded from the Hub ({cause}). Check the network and retry."


def _trim(folder: Path) -> None:
    """Delete the oldest repos until the rest fit the limit."""
    total = 0
    with suppress(OSError):  # Another worker may be trimming too.
        for repo in sorted(folder.glob("models--*"), key=lambda path: -path.stat().st_mtime):
            total += sum(file.lstat().st_size for file in repo.rglob("*"))
            if total > policy.current().hub_cache_bytes:
                shutil.rmtree(repo, ignore_errors=True)
