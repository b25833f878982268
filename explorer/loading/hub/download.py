"""Tokenizer files from the Hugging Face Hub, through its own client and cache."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from explorer import policy
from explorer.errors import ExplorerError
from explorer.loading import file_names, gguf_file
from explorer.loading.bundle import Bundle, BundleFile
from explorer.loading.hub import hub_cache
from explorer.loading.hub.address import Address
from explorer.loading.hub.hub_errors import explaining
from explorer.loading.timeout import with_timeout

MOST_FILES = 24


def listed_bundle(repo: str, files: Sequence[str], repair: bool = False) -> Bundle:
    """For the catalogue, which knows its files and so can start with no network."""
    address, on_disk = Address(repo), is_cached(repo, files)
    if repair or not on_disk:
        try:
            return _download(address, files[0], None)
        except ExplorerError:
            if not on_disk:
                raise
    return _in_snapshot(address, files[0])


def is_cached(repo: str, files: Sequence[str]) -> bool:
    """The model's own configs are not needed to encode, and an older cache lacks them."""
    needed = set(files) - {"config.json", "generation_config.json"}
    return needed <= set(hub_cache.snapshot(Address(repo)))


def repo_bundle(address: Address, every_form: bool = False) -> Bundle:
    """For any other repo. Its owner may have pushed since, so the Hub is asked first."""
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


def _chosen(address: Address, listed: Iterable[str], form: str | None) -> list[str]:
    """The tokenizer's files. `form` is its main file, "*" for all, or None for the best."""
    listed = sorted(listed)
    folder = posixpath.dirname(address.path) if address.path in listed else address.path
    prefix = f"{folder}/" if folder else ""
    here = [name.removeprefix(prefix) for name in listed if name.startswith(prefix)]
    vocabulary = list(filter(file_names.VOCABULARY.fullmatch, here))
    if named := _named_file(address, listed):
        vocabulary = [file_names.base_name(named), *(n for n in vocabulary if "merges" in n)]
    elif form != "*" and (form or "tokenizer.json") in vocabulary:
        vocabulary = [form or "tokenizer.json"]
    # Some classes, such as ByT5's, need no vocabulary.
    if not vocabulary and "tokenizer_config.json" not in here:
        return []
    companions = [
        name for name in here if name in file_names.COMPANIONS or file_names.is_template(name)
    ]
    return [prefix + name for name in dict.fromkeys(vocabulary[:6] + companions)][:MOST_FILES]


def _named_file(address: Address, listed: Iterable[str]) -> str | None:
    """The address of any other file, such as the README, stands for its folder."""
    name = file_names.base_name(address.path)
    is_main = file_names.VOCABULARY_NAME.fullmatch(name) or (
        name.endswith(".json") and "tokenizer" in name
    )
    return (
        address.path
        if is_main and not file_names.is_companion(name) and address.path in listed
        else None
    )


def _bundle(address: Address, paths: dict[str, Path]) -> Bundle:
    bundle = Bundle.of_paths(paths)
    return replace(bundle, main=_named_file(address, paths), repo=address.repo)


def _in_snapshot(address: Address, form: str | None) -> Bundle:
    paths = hub_cache.snapshot(address)
    chosen = _chosen(address, paths, form)
    if all(file_names.is_companion(name) for name in chosen):
        chosen = []
    return _bundle(address, {name: paths[name] for name in chosen})


def _download(address: Address, form: str | None, folder: Path | None) -> Bundle:
    import huggingface_hub as client
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    repo, _, revision = address
    limits = policy.current()
    token = False if limits.public else None
    get = partial(client.hf_hub_download, repo, revision=revision, token=token, cache_dir=folder)

    def fetch(name: str, size: int | None) -> Path:
        # A download that is refused is retried for minutes, and this question is not.
        if size is None or name == chosen[0]:
            url = client.hf_hub_url(repo, name, revision=revision)
            size = client.get_hf_file_metadata(url, token=token).size or size
        fix = "Choose a repo with a smaller tokenizer."
        policy.require_size(f"{name} in {repo}", size or 0, limits.tokenizer_file_bytes, fix)
        path = Path(get(name))
        # The client trusts its cache, where a full disk or a bad copy may have cut a file short.
        return path if size in (None, path.stat().st_size) else Path(get(name, force_download=True))

    with explaining(address):
        ask = partial(
            client.HfApi().model_info, repo, revision=revision, files_metadata=True, token=token
        )
        info = with_timeout(f"Looking for {repo}", ask, limits.connect_seconds)
    sizes = {file.rfilename: file.size for file in info.siblings or ()}
    if not (chosen := _chosen(address, sizes, form)):
        raise ExplorerError(_nothing_at(address, list(sizes)))
    with explaining(address):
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
    ggufs = [
        name for name in listed if file_names.is_gguf(name) and file_names.has_vocabulary(name)
    ]
    deeper = [
        posixpath.dirname(n)
        for n in listed
        if file_names.STANDARD.fullmatch(file_names.base_name(n))
    ]
    if places := deeper + ggufs:
        return (
            f"{address} has its tokenizer in {places[0]}. Give {address._replace(path=places[0])}."
        )
    return f"{address} holds no tokenizer files. Name its base model's repo."


def _gguf(address: Address) -> Bundle:
    """The connection is closed once the header has come, so nothing is cached."""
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

    with explaining(address):
        header = with_timeout(f"Downloading {name}", fetch, limits.download_seconds)
    return Bundle({name: BundleFile(len(header), lambda: header)}, name)
