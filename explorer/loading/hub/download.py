"""Downloads a tokenizer's files from the Hugging Face Hub, through its own client and cache."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from explorer.core.errors import ExplorerError
from explorer.loading import file_names, gguf_file
from explorer.loading.bundle import Bundle, BundleFile
from explorer.loading.hub import hub_cache
from explorer.loading.hub.address import Address
from explorer.loading.hub.hub_errors import explaining_hub_errors
from explorer.loading.timeout import with_timeout
from explorer.runtime import policy

MOST_FILES = 24


def listed_bundle(repo: str, files: Sequence[str], repair: bool = False) -> Bundle:
    """A catalogue entry's files. The Hub is asked only if the cache lacks one, or to `repair`."""
    address, on_disk = Address(repo), is_cached(repo, files)
    if repair or not on_disk:
        try:
            return _download(address, files[0], None)
        except ExplorerError:
            if not on_disk:
                raise
    return _in_snapshot(address, files[0])


def is_cached(repo: str, files: Sequence[str]) -> bool:
    """Whether the cache has these files. The model's own configs are not needed to encode."""
    needed = set(files) - {"config.json", "generation_config.json"}
    return needed <= set(hub_cache.snapshot(Address(repo)))


def repo_bundle(address: Address, every_form: bool = False) -> Bundle:
    """Any other repo's files. The Hub is asked first, as the repo may have changed."""
    if file_names.is_gguf(address.path):
        return _gguf(address)
    main = "*" if every_form else None
    if policy.current().public:
        # Never the owner's cache: it may hold private repos.
        folder = policy.cache_folder() / "visitors-hub"
        hub_cache.trim(folder)
        return _download(address, main, folder)
    try:
        return _download(address, main, None)
    except ExplorerError:
        if (cached := _in_snapshot(address, main)).files:
            return cached
        raise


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
    companions = [name for name in here if "/" not in name and file_names.is_companion(name)]
    companions += filter(file_names.is_template, here)
    return [prefix + name for name in dict.fromkeys(vocabulary[:6] + companions)][:MOST_FILES]


def _named_file(address: Address, listed: Iterable[str]) -> str | None:
    """The vocabulary file that an address names. Any other file stands for its folder."""
    name = file_names.base_name(address.path)
    is_main = file_names.VOCABULARY.fullmatch(name) or file_names.is_certain(name)
    return address.path if is_main and address.path in listed else None


def _bundle(address: Address, paths: dict[str, Path]) -> Bundle:
    bundle = Bundle.of_paths(paths)
    return replace(
        bundle, main=_named_file(address, paths), repo=address.repo, revision=address.revision
    )


def _in_snapshot(address: Address, form: str | None) -> Bundle:
    paths = hub_cache.snapshot(address)
    chosen = _files_to_fetch(address, paths, form)
    if all(file_names.is_companion(name) for name in chosen):
        chosen = []
    return _bundle(address, {name: paths[name] for name in chosen})


def _download(address: Address, form: str | None, folder: Path | None) -> Bundle:
    import huggingface_hub as client
    from huggingface_hub.utils.tqdm import tqdm

    class NoProgressBar(tqdm):  # The client's own switch would silence the host's bars too.
        def __init__(self, **options: object) -> None:
            super().__init__(**options | {"disable": True})  # type: ignore[no-untyped-call]

    repo, _, revision = address
    limits = policy.current()
    token = False if limits.public else None
    get = partial(client.hf_hub_download, repo, revision=revision, token=token, cache_dir=folder)
    get = partial(get, tqdm_class=NoProgressBar)

    def fetch(name: str, size: int | None) -> Path:
        # The client retries a refused download for minutes, but not a request for metadata.
        if size is None or name == chosen[0]:
            url = client.hf_hub_url(repo, name, revision=revision)
            size = client.get_hf_file_metadata(url, token=token).size or size
        fix = "Choose a repo with a smaller tokenizer."
        policy.require_size(f"{name} in {repo}", size or 0, limits.tokenizer_file_bytes, fix)
        path = Path(get(name))
        # The client trusts its cache, where a full disk or a bad copy may have cut a file short.
        return path if size in (None, path.stat().st_size) else Path(get(name, force_download=True))

    with explaining_hub_errors(address):
        ask = partial(
            client.HfApi().model_info, repo, revision=revision, files_metadata=True, token=token
        )
        info = with_timeout(f"Looking for {repo}", ask, limits.connect_seconds)
    sizes = {file.rfilename: file.size for file in info.siblings or ()}
    if not (chosen := _files_to_fetch(address, sizes, form)):
        raise ExplorerError(_nothing_at(address, list(sizes)))
    with explaining_hub_errors(address):
        paths = with_timeout(
            f"Downloading {repo}",
            lambda: {name: fetch(name, sizes[name]) for name in chosen},
            limits.download_seconds,
        )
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
    import huggingface_hub as client

    limits, name = policy.current(), file_names.base_name(address.path)
    url = client.hf_hub_url(address.repo, address.path, revision=address.revision)
    token = None if limits.public else client.get_token()
    headers = {"Authorization": f"Bearer {token}"} if token else {}

    def fetch() -> bytes:
        session, seconds = client.get_session(), limits.connect_seconds
        with session.stream("GET", url, headers=headers, timeout=seconds) as response:
            client.hf_raise_for_status(response)
            return gguf_file.header(name, response.iter_bytes())

    with explaining_hub_errors(address):
        header = with_timeout(f"Downloading {name}", fetch, limits.download_seconds)
    return Bundle({name: BundleFile(len(header), lambda: header)}, name)
