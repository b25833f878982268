"""The catalogue's OpenAI encodings, cached under the names that tiktoken's own cache uses.

Most commands start with one of these, so this file imports little. It validates nothing either,
as each file's SHA-256 is known.
"""

import hashlib
import json
import os
from binascii import a2b_base64
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from explorer.core.errors import ExplorerError, explained
from explorer.engines import byte_alphabet
from explorer.engines.engine import Engine
from explorer.engines.ranks import RankEngine, RankTable
from explorer.loading.hub.client import CacheUnwritable, with_timeout
from explorer.runtime import policy
from explorer.runtime.writing import write_file

if TYPE_CHECKING:
    from explorer.loading.catalogue import Listing


def engine_for(listing: "Listing") -> Engine:
    data = cached(listing.url, listing.sha256) or _from_hub(listing)
    data = data or download(listing.name, listing.url, listing.sha256)
    if listing.url.endswith(".model"):  # Gemini's, which is the only one that is not OpenAI's.
        from explorer.engines.spm import SentencePieceEngine

        return SentencePieceEngine(data)
    pattern, specials = listing.pattern, listing.recipe["specials"]
    if data.startswith(b"{"):  # GPT-2's vocab.json, whose ids are in the order of its merges.
        ids = (item for item in json.loads(data).items() if item[0] not in specials)
        ranks = {byte_alphabet.spelling(piece): id_ for piece, id_ in ids}
    else:
        words = data.split()
        ranks = dict(zip(map(a2b_base64, words[::2]), map(int, words[1::2]), strict=True))
    engine = RankEngine(RankTable(ranks, pattern, specials))
    engine.update_facts(named_tokens=listing.named_tokens, checkpoint=listing.hub or None)
    return engine


def _from_hub(listing: "Listing") -> bytes | None:
    """An encoding's file from the Hub, which more networks reach than OpenAI's. It is cached."""
    for repair in (False, True) if listing.hub else ():
        try:
            data = listing.bundle(repair).read(listing.files[0])
        except CacheUnwritable:
            raise
        except ExplorerError:
            break
        if is_intact(data, listing.sha256):
            with suppress(ExplorerError):
                store(listing.name, listing.url, data)
            return data
    return None


def is_intact(data: bytes, sha256: str) -> bool:
    return hashlib.sha256(data).hexdigest() == sha256


def _path(url: str) -> Path:
    folder = os.environ.get("TIKTOKEN_CACHE_DIR") or policy.cache_folder() / "tiktoken"
    return Path(folder, hashlib.sha1(url.encode()).hexdigest())


def cached(url: str, sha256: str) -> bytes | None:
    with suppress(OSError):
        if is_intact(data := _path(url).read_bytes(), sha256):
            return data
    return None


def download(name: str, url: str, sha256: str) -> bytes:
    import requests

    limits, doing = policy.current(), f"Downloading {name}"
    try:
        response = with_timeout(
            doing,
            lambda: requests.get(url, stream=True, timeout=limits.connect_seconds),
            limits.connect_seconds,
        )
        response.raise_for_status()
        data = with_timeout(doing, lambda: response.content, limits.download_seconds)
    except OSError as error:
        raise ExplorerError(
            f"{name} could not be downloaded from {urlsplit(url).hostname}. "
            "Check the network, or set TIKTOKEN_CACHE_DIR to a folder that holds it."
        ) from error
    if not is_intact(data, sha256):
        raise ExplorerError(f"The download of {name} is damaged. Check any proxy, and try again.")
    store(name, url, data)
    return data


def store(name: str, url: str, data: bytes) -> None:
    path = _path(url)
    with explained(f"{name} could not be saved", "Set TIKTOKEN_CACHE_DIR to a writable folder."):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, data)
