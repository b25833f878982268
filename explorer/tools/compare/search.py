"""The search for texts that two tokenizers encode differently: a quick one, and a thorough one."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from explorer.checks import probe_texts
from explorer.core.wording import plural
from explorer.engines.tokenizer import Tokenizer
from explorer.runtime import progress
from explorer.tools.compare import merge_order
from explorer.tools.compare.counterexamples import Counterexamples
from explorer.tools.compare.pair import IdChange, Item, Pair
from explorer.tools.compare.stages import stage_of

# A token that did not come out on a line of its own is tried in these contexts, and then alone.
CONTEXTS = ("q{}", "1{}1", "z{} z")
# A token that holds part of a character is completed at random: more often if it is not found.
FEW_COMPLETIONS, MANY_COMPLETIONS = 8, 48
# How many tokens are tried alone, and how many examples of a family are shrunk. Either takes
# many small calls, so a server gets fewer.
LIMITS, SLOW_LIMITS = (5000, 8), (50, 2)


class Search:
    """The thorough search. What it has found stays in `examples` if it is stopped."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        is_slow = pair.old.facts.has_slow_calls or pair.new.facts.has_slow_calls
        self._most_alone, most_examples = SLOW_LIMITS if is_slow else LIMITS
        self.examples = Counterexamples(pair, most_examples, decode=not pair.takes_requests)
        # A phrase for each family of texts that was tried.
        self.tried: list[str] = []

    def run(self, prompts: list[str], texts: Iterable[str]) -> None:
        """Tries every family of texts, among them rendered chats and the user's own `texts`."""
        pair, examples = self._pair, self.examples
        for side in (pair.old, pair.new):
            if not any(side.encode(["a", "1", " ", ""])):
                side.run(Tokenizer.tokenize, "a")  # Raises the reason why it encodes nothing.
        with self._family("of whitespace, digits, case, line ends, Unicode forms and scripts", 0.1):
            examples.try_alone(probe_texts.short_texts())
            examples.try_joined(probe_texts.generated())
        with self._family("of one character", 0.15):
            examples.try_joined(probe_texts.characters())
        with self._family("with special and added tokens in several surroundings", 0.2):
            names = list(pair.old.marked() | pair.new.marked())
            some = names[: self._most_alone]
            examples.try_alone([*some, *(f"{name}a" for name in some), *prompts])
            examples.try_joined([*names[len(some) :], *probe_texts.surrounded(names)])
        with self._family("made from each token's own text", 0.25):
            self._try_every_token()
        # This family can show only one stage, and reading the merges takes long.
        stages = (stage_of(pair, text) for text in examples.found[IdChange.OTHER_TOKENS])
        if not any(stage in ("merges", "model") for stage in stages):
            with self._family("where tokens whose order or score changed compete", 0.85):
                examples.try_joined(merge_order.competing_texts(pair), decode=False)
        with self._family("from your files", 0.9):
            for number, text in enumerate(texts, 1):
                examples.try_alone([text])
                if examples.tried < number and not any(examples.found.values()):
                    pair.old.run(Tokenizer.tokenize, text)  # Raises the reason why both refuse it.

    @contextmanager
    def _family(self, about: str, share: float) -> Iterator[None]:
        progress.report(f"Trying texts {about}", share)
        self.examples.start_family()
        yield
        if self.examples.tried:
            self.tried.append(f"{plural(self.examples.tried, 'text')} {about}")

    def _try_every_token(self) -> None:
        examples, sides = self.examples, (self._pair.old, self._pair.new)
        vocabularies = [side.vocabulary for side in sides]
        changes = self._pair.changes
        if changes and not (changes.moved or changes.removed or changes.added):
            del vocabularies[1]
        listed = [probe_texts.token_texts(one) if one else ({}, {}) for one in vocabularies]
        texts = list(dict.fromkeys(text for whole, _ in listed for text in whole.values()))
        examples.try_joined(texts)
        if examples.has_enough:
            return
        # Without ignore_merges, a tokenizer.json has used its merges on each token already.
        if any(side.facts.stored.get("ignore_merges", True) for side in sides):
            progress.report("Trying each token inside a longer word", 0.5)
            examples.try_joined(list(map(probe_texts.lengthened, texts)), decode=False)

        progress.report("Trying the tokens that have not come out yet", 0.75)
        whole, partial = zip(*listed, strict=True)
        self._try_completed([data for part in partial for data in part.values()], FEW_COMPLETIONS)
        self._try_completed(self._unseen(partial), MANY_COMPLETIONS)
        # A newline beside these would join them.
        blank = [text for text in texts if text != text.strip("\r\n") or text.isspace()]
        examples.try_alone(blank[: self._most_alone])
        for context in CONTEXTS:
            examples.try_joined(list(map(context.format, self._unseen(whole))))
        examples.try_alone(self._unseen(whole)[: self._most_alone])

    def _try_completed(self, spellings: list[bytes], tries: int) -> None:
        texts = (text for data in spellings for text in probe_texts.completed(data, tries))
        self.examples.try_joined(list(dict.fromkeys(texts)))

    def _unseen(self, by_id: Iterable[Mapping[int, Item]]) -> list[Item]:
        """The values of OLD's, and then NEW's, tokens that have come out of no text so far."""
        found: dict[Item, None] = {}
        for values, seen in zip(by_id, self.examples.seen, strict=False):
            ids = np.flatnonzero(~seen).tolist()
            found |= dict.fromkeys(values[id_] for id_ in ids if id_ in values)
        return list(found)
