"""The search for texts that two tokenizers encode differently: a quick one, and a thorough one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from explorer import progress
from explorer.doctor.compare import merge_order, probe_texts
from explorer.doctor.compare.counterexamples import Counterexamples
from explorer.doctor.compare.pair import Pair
from explorer.doctor.compare.side import Side
from explorer.engines.tokenizer import Tokenizer
from explorer.wording import plural

# A token that did not come out on a line of its own is tried in these contexts, and then alone.
CONTEXTS = ("q{}", "1{}1", "z{} z")
MOST_ALONE = 5000


def find_counterexample(a: Tokenizer, b: Tokenizer, texts: Iterable[str] = ()) -> str | None:
    """A short text to which `a` and `b` give other ids, if a quick search finds one."""
    pair = Pair(Side.of(a), Side.of(b))
    examples = Counterexamples(pair, most=1)
    examples.try_alone([*probe_texts.short_texts(), *texts], decode=False)
    examples.try_joined(probe_texts.pairs(), decode=False)
    examples.try_joined(probe_texts.surrounded(pair.marked_names()), decode=False)
    if a.vocabulary:
        examples.try_joined(probe_texts.token_sample(a.vocabulary), decode=False)
    return next((text for found in examples.found.values() for text in found), None)


def search(pair: Pair, chats: list[str], texts: Iterable[str]) -> tuple[Counterexamples, list[str]]:
    """The thorough search: its counterexamples, and a phrase for each family of texts tried."""
    examples = Counterexamples(pair)
    tried = []

    @contextmanager
    def family(about: str, share: float) -> Iterator[None]:
        progress.report(f"Trying texts {about}", share)
        examples.start_family()
        yield
        if examples.tried:
            tried.append(f"{plural(examples.tried, 'text')} {about}")

    with family("of whitespace, digits, case, line ends, Unicode forms and scripts", 0.1):
        examples.try_alone(probe_texts.short_texts())
        examples.try_joined(probe_texts.generated())
    with family("of one character", 0.15):
        examples.try_joined(probe_texts.characters())
    with family("with special and added tokens in several surroundings", 0.2):
        names = pair.marked_names()
        examples.try_alone([*names, *(f"{name}a" for name in names[:MOST_ALONE]), *chats])
        examples.try_joined(probe_texts.surrounded(names))
    with family("made from each token's own text", 0.25):
        _try_every_token(pair, examples)
    with family("where tokens whose order or score changed compete", 0.85):
        examples.try_joined(merge_order.competing_texts(pair), decode=False)
    with family("from your files", 0.95):
        for text in texts:
            examples.try_alone([text])
    return examples, tried


def _try_every_token(pair: Pair, examples: Counterexamples) -> None:
    vocabularies = [
        probe_texts.token_texts(side.vocabulary) if side.vocabulary else ({}, [])
        for side in (pair.old, pair.new)
    ]
    texts = list(dict.fromkeys(text for whole, _ in vocabularies for text in whole.values()))
    examples.try_joined(texts)
    progress.report("Trying each token inside a longer word", 0.5)
    examples.try_joined(list(map(probe_texts.lengthened, texts)), decode=False)
    broken = dict.fromkeys(data for _, parts in vocabularies for data in parts if len(data) > 1)
    examples.try_joined(
        list(dict.fromkeys(text for data in broken for text in probe_texts.completed(data)))
    )

    def unseen() -> list[str]:
        found: dict[str, None] = {}
        for (whole, _), seen in zip(vocabularies, examples.seen, strict=True):
            found |= dict.fromkeys(text for id_, text in whole.items() if id_ not in seen)
        return list(found)

    progress.report("Trying the tokens that have not come out yet", 0.75)
    # A newline beside these would join them.
    blank = [text for text in texts if text != text.strip("\r\n") or text.isspace()]
    examples.try_alone(blank[:MOST_ALONE])
    for context in CONTEXTS:
        examples.try_joined(list(map(context.format, unseen())))
    examples.try_alone(unseen()[:MOST_ALONE])
