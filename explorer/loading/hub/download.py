"""Downloads a tokenizer's files from the Hugging Face Hub, through its own client and cache."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from inspect import signature
from pathlib import Path

from explorer.core.errors import ExplorerError
from explorer.loading import file_names, gguf_file
from explorer.loading.bundle import Bundle, BundleFile
from explorer.loading.hub import client, hub_cache
from explorer.loading.hub.address import Address
from explorer.runtime import policy

MOST_FILES = 24


def listed_bundle(repo: str, files: Sequence[str], repair: bool = False) -> Bundle:
    """A catalogue entry's files. The Hub is asked only if the cache lacks one, or to `repair`."""
    cached = _whole_in_cache(Address(repo), files[0])
    if cached and not repair and cached.files.keys() >= set(files):
        return cached
    get = _download_or_cached if is_cached(repo, files) else _download
    return get(Address(repo), files[0])


def is_cached(repo: str, files: Sequence[str]) -> bool:
    """Whether an entry loads from the cache. The model's own configs are not needed to encode."""
    cached = _whole_in_cache(Address(repo), files[0])
    needed = set(files) - {"config.json", "generation_config.json"}
    return cached is not None and cached.files.keys() >= needed


def repo_bundle(address: Address, every_form: bool = False) -> Bundle:
    """The tokenizer's files in any repo. The Hub is asked first, as the repo may have changed."""
    if file_names.is_gguf(address.path):
        return _gguf(address)
    main = "*" if every_form else None
    if policy.current().public:
        # Never the owner's cache: it may hold private repos.
        folder = policy.cache_folder() / "visitors-hub"
        hub_cache.trim(folder)
        return _download(address, main, folder)
    return _download_or_cached(address, main)


def _download_or_cached(address: Address, form: str | None) -> Bundle:
    try:
        return _download(address, form)
    except ExplorerError as error:
        cached = _whole_in_cache(address, form)
        # Once the Hub has answered, only a cache that is known to be whole will do.
        is_checked = isinstance(error, client.Unreachable) or hub_cache.recorded_sizes(address)
        if cached is None or not is_checked:
            raise
        client.warn_of_fallback(error, f"the cached {', '.join(cached.files)}")
        return cached


def _files_to_fetch(address: Address, listed: Iterable[str], form: str | None) -> list[str]:
    """The tokenizer's files. `form` is its main file, "*" for all, or None for the best."""
    listed = sorted(listed)
    folder = posixpath.dirname(address.path) if address.path in listed else address.path
    prefix = f"{folder}/" if folder else ""
    here = [name.removeprefix(prefix) for name in listed if name.startswith(prefix)]
    vocabulary = file_names.vocabulary_files(here)
    if named := _named_file(address, listed):
        vocabulary = [file_names.base_name(named), *(n for n in vocabulary if "merges" in n)]
    elif form != "*" and (form or "tokenizer.json") in vocabulary:
        # transformers prefers Mistral's own file, so a check needs that one too.
        vocabulary = [name for name in (form or "tokenizer.json", "tekken.json") if name in here]
    # Some classes, such as ByT5's, have none. An adapter's config names its base.
    if not vocabulary and not {"tokenizer_config.json", "adapter_config.json"} & set(here):
        return []
    companions = [name for name in here if "/" not in name and file_names.is_config(name)]
    companions += filter(file_names.is_template, here)
    return [prefix + name for name in dict.fromkeys(vocabulary[:6] + companions)][:MOST_FILES]


def _named_file(address: Address, listed: Iterable[str]) -> str | None:
    """The vocabulary file that an address names. Any other file stands for its folder."""
    is_main = file_names.is_vocabulary(address.path) or file_names.is_certain(address.path)
    return address.path if is_main and address.path in listed else None


def _bundle(address: Address, paths: dict[str, Path]) -> Bundle:
    bundle = Bundle.of_paths(paths)
    return replace(
        bundle, main=_named_file(address, paths), repo=address.repo, revision=address.revision
    )


def _whole_in_cache(address: Address, form: str | None) -> Bundle | None:
    """The cached tokenizer. None if one of its files is known to be missing or cut."""
    paths = hub_cache.snapshot(address)
    sizes = hub_cache.recorded_sizes(address) or dict.fromkeys(paths)
    chosen = _files_to_fetch(address, sizes, form)
    is_whole = all(name in paths and _has_size(paths[name], sizes[name]) for name in chosen)
    if not is_whole or all(map(file_names.is_config, chosen)):
        return None
    return _bundle(address, {name: paths[name] for name in chosen})


def _has_size(path: Path, size: int | None) -> bool:
    return size in (None, path.stat().st_size)


def _download(address: Address, form: str | None, folder: Path | None = None) -> Bundle:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils.tqdm import tqdm

    class NoProgressBar(tqdm):  # The client's own switch would silence the host's bars too.
        def __init__(self, **options: object) -> None:
            super().__init__(**options | {"disable": True})  # type: ignore[no-untyped-call]

    repo, _, revision = address
    limits = policy.current()
    token = client.token()
    get = partial(hf_hub_download, repo, revision=revision, token=token, cache_dir=folder)
    if "tqdm_class" in signature(hf_hub_download).parameters:  # The client 0.36 lacks it.
        get = partial(get, tqdm_class=NoProgressBar)
    _, sizes = client.file_list(address)
    if not (chosen := _files_to_fetch(address, sizes, form)):
        raise ExplorerError(_nothing_at(address, list(sizes)))

    def fetch_all() -> dict[str, Path]:
        for name in chosen:
            # The client retries a refused download for minutes, but not a request for metadata.
            if sizes[name] is None or name == chosen[0]:
                url = hf_hub_url(repo, name, revision=revision)
                metadata = get_hf_file_metadata(url, token=token)
                sizes[name], commit = metadata.size or sizes[name], metadata.commit_hash
            fix, limit = "Choose a repo with a smaller tokenizer.", limits.tokenizer_file_bytes
            policy.require_size(f"{name} in {repo}", sizes[name] or 0, limit, fix)
        if commit and not folder:
            hub_cache.record_sizes(address, commit, sizes)
        paths = {name: Path(get(name)) for name in chosen}
        for name, path in paths.items():
            # The client trusts its cache, where a file may be cut short. If a request fails, it
            # even gives the file of an older commit.
            if not _has_size(path, sizes[name]) or (commit and commit not in path.parts):
                paths[name] = Path(get(name, force_download=True))
            if not _has_size(paths[name], sizes[name]):
                raise OSError(f"{name} was cut short")
        return paths

    with client.explaining_hub_errors(address):
        paths = client.with_timeout(f"Downloading {repo}", fetch_all, limits.download_seconds)
    return _bundle(address, paths)


def _nothing_at(address: Address, listed: list[str]) -> str:
    repo, path, _ = address
    if path and not any(f"{name}/".startswith(f"{path}/") for name in listed):
        return f"{repo} has no file or folder {path}. Check the address."
    ggufs = [name for name in listed if file_names.is_gguf(name) and file_names.is_wanted(name)]
    deeper = [posixpath.dirname(name) for name in listed if file_names.is_standard(name)]
    if places := deeper + ggufs:
        return (
            f"{address} has its tokenizer in {places[0]}. Give {address._replace(path=places[0])}."
        )
    return f"{address} holds no tokenizer files. Name its base model's repo."


def _gguf(address: Address) -> Bundle:
    """A GGUF file's header. The connection is closed after it, and nothing is cached."""
    limits, name = policy.current(), file_names.base_name(address.path)

    def fetch() -> bytes:
        with client.streaming(address, limits.connect_seconds, {}) as response:
            return gguf_file.header(name, response.iter_bytes())

    with client.explaining_hub_errors(address):
        header = client.with_timeout(f"Downloading {name}", fetch, limits.download_seconds)
    return Bundle({name: BundleFile(len(header), lambda: header)}, name)
