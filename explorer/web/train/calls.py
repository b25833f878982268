"""The page's calls about the tokenizer that was trained last."""

from explorer.server.visitors import Kept, Selection, Visitor

TRAINED = Kept[str](len)


def trained(visitor: Visitor, request: Selection) -> dict[str, str]:
    return {"text": TRAINED.require(visitor)}


CALLS = [trained]
