"""Builds the catalogue's OpenAI encodings.

Most commands start with one of these, so this file imports little. It validates nothing either,
as each file's SHA-256 is known.
"""

import json
from binascii import a2b_base64
from contextlib import suppress
from dataclasses import replace

from explorer.core.errors import ExplorerError
from explorer.engines import byte_alphabet
from explorer.engines.engine import Engine
from explorer.engines.ranks import RankEngine, RankTable
from explorer.loading import catalogue
from explorer.loading.hub.hub_errors import CacheUnwritable
from explorer.loading.openai_files import cached, download, is_intact, store


def engine_for(listing: catalogue.Listing) -> Engine:
    data = cached(listing.url, listing.sha256) or _from_hub(listing)
    data = data or download(listing.name, listing.url, listing.sha256)
    pattern, specials = catalogue.patterns()[listing.recipe["pattern"]], listing.recipe["specials"]
    if data.startswith(b"{"):  # GPT-2's vocab.json, whose ids are in the order of its merges.
        ids = (item for item in json.loads(data).items() if item[0] not in specials)
        ranks = {byte_alphabet.spelling(piece): id_ for piece, id_ in ids}
    else:
        words = data.split()
        ranks = dict(zip(map(a2b_base64, words[::2]), map(int, words[1::2]), strict=True))
    engine = RankEngine(RankTable(ranks, pattern, specials))
    engine.facts = replace(
        engine.facts, named_tokens=listing.named_tokens, checkpoint=listing.hub or None
    )
    return engine


def _from_hub(listing: catalogue.Listing) -> bytes | None:
    """The same file from the Hub, which more networks can reach. It joins this cache."""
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
