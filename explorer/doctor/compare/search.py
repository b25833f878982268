"""The order in which texts are tried, and an account of how many were."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from explorer import progress
from explorer.doctor.compare import merge_order, probe_texts
from explorer.doctor.compare.hunt import Hunt
from explorer.doctor.compare.pair import Pair
from explorer.wording import plural

# A token that did not come out on a line of its own is tried in these, and then alone.
SETTINGS = ("q{}", "1{}1", "z{} z")
MOST_ALONE = 5000


def search(pair: Pair, chats: list[str], texts: Iterable[str]) -> tuple[Hunt, list[str]]:
    """What was found, and a phrase for each family of texts that was tried."""
    hunt = Hunt(pair)
    tried = []

    @contextmanager
    def family(about: str, share: float) -> Iterator[None]:
        progress.report(f"Trying texts {about}", share)
        hunt.start_family()
        yield
        if hunt.tried:
            tried.append(f"{plural(hunt.tried, 'text')} {about}")

    with family("of whitespace, digits, case, line ends, Unicode forms and scripts", 0.1):
        hunt.each(probe_texts.short_texts())
        hunt.joined(probe_texts.generated())
    with family("of one character", 0.15):
        hunt.joined(probe_texts.characters())
    with family("with special and added tokens in several surroundings", 0.2):
        names = list({**pair.old.marked(), **pair.new.marked()})
        hunt.each([*names, *(f"{name}a" for name in names[:MOST_ALONE]), *chats])
        hunt.joined(probe_texts.surrounded(names))
    with family("made from each token's own text", 0.25):
        _try_every_token(pair, hunt)
    with family("where tokens whose order or score changed compete", 0.85):
        hunt.joined(merge_order.contests(pair), decode=False)
    with family("from your files", 0.95):
        for text in texts:
            hunt.each([text])
    return hunt, tried


def _try_every_token(pair: Pair, hunt: Hunt) -> None:
    owned = [
        probe_texts.own_texts(side.vocabulary) if side.vocabulary else ({}, [])
        for side in (pair.old, pair.new)
    ]
    texts = list(dict.fromkeys(text for whole, _ in owned for text in whole.values()))
    hunt.joined(texts)
    progress.report("Trying each token inside a longer word", 0.5)
    hunt.joined(list(map(probe_texts.lengthened, texts)), decode=False)
    broken = dict.fromkeys(data for _, parts in owned for data in parts if len(data) > 1)
    hunt.joined(
        list(dict.fromkeys(text for data in broken for text in probe_texts.completed(data)))
    )

    def unseen() -> list[str]:
        found: dict[str, None] = {}
        for (whole, _), seen in zip(owned, hunt.seen, strict=True):
            found |= dict.fromkeys(text for id_, text in whole.items() if id_ not in seen)
        return list(found)

    progress.report("Trying the tokens that have not come out yet", 0.75)
    # A newline beside these would join them.
    blank = [text for text in texts if text != text.strip("\r\n") or text.isspace()]
    hunt.each(blank[:MOST_ALONE])
    for setting in SETTINGS:
        hunt.joined(list(map(setting.format, unseen())))
    hunt.each(unseen()[:MOST_ALONE])
