"""Differences that need no search: vocabularies, roles, stop ids, BOS and EOS."""

from collections.abc import Iterator, Sequence

from explorer.checks.registry import PARSED, REGISTRY, Fault
from explorer.checks.tokenizer.special_tokens import stop_ids
from explorer.core.findings import ExploreSettings, Finding, NotApplicable, NotChecked
from explorer.core.tokens import Kind, readable
from explorer.core.wording import listed, plural, quoted
from explorer.engines.engine import ROLES, wrapping_of
from explorer.engines.tokenizer import Tokenizer
from explorer.engines.vocabulary import Vocabulary
from explorer.tools.compare.pair import Changes, Pair, Side
from explorer.tools.compare.stages import ENCODES_DIFFERENTLY

CHECKS = REGISTRY["compare"]


def _vocabularies(pair: Pair) -> tuple[Vocabulary, Vocabulary, Changes]:
    if not (pair.old.vocabulary and pair.new.vocabulary and pair.changes):
        raise NotChecked("One of the two does not list its vocabulary.")
    return pair.old.vocabulary, pair.new.vocabulary, pair.changes


def _text(vocabulary: Vocabulary, id_: int) -> str:
    return readable(vocabulary.spellings[id_])


def _readable_first(vocabulary: Vocabulary, ids: list[int]) -> list[int]:
    return sorted(ids, key=lambda id_: not vocabulary.spellings[id_].strip().isalpha())


def _some(vocabulary: Vocabulary, ids: list[int]) -> str:
    shown = [f"{quoted(_text(vocabulary, id_))} (id {id_})" for id_ in ids[:4]]
    return listed([*shown, *ids[4:]])


@CHECKS.add(
    "error",
    "Keep every old id, and put new tokens after them.",
    passes="Every token that both tokenizers have keeps its id.",
)
def ids_moved(pair: Pair) -> Iterator[Fault]:
    """A token, going by its bytes, has another id."""
    old, _, changes = _vocabularies(pair)
    if moved := _readable_first(old, changes.moved):
        shown = [f"{quoted(_text(old, n))} from {n} to {changes.kept[n]}" for n in moved[:3]]
        shifts = {changes.kept[id_] - id_ for id_ in moved}
        alike = f" All moved by {shifts.pop():+,}." if len(shifts) == 1 < len(moved) else ""
        yield Fault(
            f"{plural(len(moved), 'token')} moved: {listed([*shown, *moved[3:]], 3)}."
            f"{alike} A model trained on {pair.old.name} reads the new ids as other tokens.",
            example=_text(old, moved[0]),
        )


@CHECKS.add("error", "Put them back, under their old ids.", passes="No token was removed.")
def tokens_removed(pair: Pair) -> Iterator[Fault]:
    """NEW lacks a token."""
    old, _, changes = _vocabularies(pair)
    if removed := _readable_first(old, changes.removed):
        yield Fault(
            f"{pair.new.name} lacks {plural(len(removed), 'token')} of {pair.old.name}: "
            f"{_some(old, removed)}. The model may still generate their ids.",
            example=_text(old, removed[0]),
        )


@CHECKS.add(
    "warning",
    "Resize the model's embeddings if it has no rows for them, and train it on them.",
    passes="No token was added.",
)
def tokens_added(pair: Pair) -> Iterator[Fault]:
    """NEW has more tokens, whether added ones or new merges."""
    _, new, changes = _vocabularies(pair)
    if added := _readable_first(new, changes.added):
        yield Fault(
            f"{pair.new.name} adds {plural(len(added), 'token')}: {_some(new, added)}. "
            f"A model trained on {pair.old.name} has not learned them.",
            example=_text(new, added[0]),
        )


@CHECKS.add(
    "warning",
    "Mark the same tokens as special in both.",
    passes="No special token became an ordinary one, and no ordinary token a special one.",
)
def kinds_differ(pair: Pair) -> Iterator[Fault]:
    """A special token became an ordinary one, or the reverse."""
    old, new, changes = _vocabularies(pair)
    was, now = _special_ids(old), _special_ids(new)
    changed = [id_ for id_, kept in changes.kept.items() if (id_ in was) != (kept in now)]
    for special, other in ((pair.old, pair.new), (pair.new, pair.old)):
        if ids := [id_ for id_ in changed if (id_ in was) == (special is pair.old)]:
            yield Fault(
                f"Special in {special.name}, but not in {other.name}: {_some(old, ids)}. "
                "skip_special_tokens removes only special tokens from the output, and only they "
                "can be read as plain text where a user types them.",
                example=_text(old, ids[0]),
                opens=PARSED,
            )


def _special_ids(vocabulary: Vocabulary) -> set[int]:
    return {id_ for id_, kind in vocabulary.kinds.items() if kind in (Kind.SPECIAL, Kind.UNKNOWN)}


@CHECKS.add(
    "error",
    "Give both the same eos_token_id, in generation_config.json or the GGUF file.",
    passes="Generation stops at the same ids.",
)
def stop_ids_differ(pair: Pair) -> Iterator[Fault]:
    """Generation stops at different ids. Without a generation config, EOS stands in."""
    old, new = (side.run(_stop_tokens) for side in (pair.old, pair.new))
    facts = pair.old.facts, pair.new.facts
    if not (old and new):
        raise NotApplicable(f"{(pair.new if old else pair.old).name} names no stop token.")
    if old.keys() == new.keys():
        return
    # A tokenizer that was saved without its model has only its EOS to go by.
    unstated = [side for side in (pair.old, pair.new) if not side.facts.stop_ids]
    same_eos = facts[0].roles.get("eos") == facts[1].roles.get("eos")
    lost, gained = sorted(old.keys() - new.keys()), sorted(new.keys() - old.keys())
    is_unsure = bool(unstated) and bool(same_eos or old.keys() & new.keys())
    if is_unsure and not (lost and facts[0].stop_ids):
        raise NotApplicable(f"{unstated[0].name} has no generation config to compare.")
    was, now = (listed([f"{stops[n]} (id {n})" for n in stops], 8) for stops in (old, new))
    effect = "may run on past the end of its answer" if lost else "may stop where it did not"
    fix = ""
    if by_design := not lost and facts[1].manages_specials:
        fix = "llama.cpp and Ollama add stops by name. It matters only if a reply may hold one."
    yield Fault(
        f"Generation stops at {was} in {pair.old.name}, but at {now} in {pair.new.name}. "
        f"The model {effect}.",
        fix,
        example=old[lost[0]] if lost else new[gained[0]],
        severity="warning" if by_design or is_unsure else "error",
        opens=PARSED,
    )


def _stop_tokens(tokenizer: Tokenizer) -> dict[int, str]:
    return {id_: tokenizer.engine.piece(id_) for id_ in stop_ids(tokenizer)}


@CHECKS.add(
    "warning",
    "Name the same tokens in both configs.",
    passes="Both name the same BOS, EOS, pad and unknown tokens.",
)
def roles_differ(pair: Pair) -> Iterator[Fault]:
    """BOS, EOS, pad or unknown is another token. Across libraries, both must name the role."""
    old, new = pair.old.facts.roles, pair.new.facts.roles
    # A rank file has no place for a role, so across formats one that is not named is no change.
    both = [role for role in ROLES if role in old and role in new]
    same_format = pair.old.facts.library == pair.new.facts.library
    roles = [role for role in ROLES if role in old or role in new] if same_format else both
    if not roles:
        raise NotApplicable("There is no BOS, EOS, pad or unknown token that both name.")
    if changed := [role for role in roles if old.get(role) != new.get(role)]:
        shown = [
            f"{role} is {old.get(role, 'not set')} in {pair.old.name}, but "
            f"{new.get(role, 'not set')} in {pair.new.name}"
            for role in changed
        ]
        yield Fault(
            f"The roles differ: {'; '.join(shown)}. Padding, stopping or templates may change.",
            example=old.get(changed[0]) or new[changed[0]],
        )


def wrapping_differs(pair: Pair) -> Iterator[Finding]:
    """A difference in the ids that are added around a text."""
    (old, old_states), (new, new_states) = pair.old.run(_wrapping), pair.new.run(_wrapping)
    if old == new or not (old_states or new_states):
        return
    message = (
        f"Asked for BOS and EOS, {pair.old.name} adds {_added(pair.old, old)}, but "
        f"{pair.new.name} adds {_added(pair.new, new)}."
    )
    fix = "Give both the same post-processor, or the same add_bos_token and add_eos_token."
    opens = ExploreSettings(bos_eos=True)
    fault = Fault(message, fix, example="a", opens=opens, stage="post-processor")
    sides = zip(old, new, strict=True) if old_states else zip(new, old, strict=True)
    # Whoever calls the library that states nothing may well add just what the other states.
    may_agree = old_states != new_states and all(ids in ([], offered) for ids, offered in sides)
    yield (roles_differ if may_agree else ENCODES_DIFFERENTLY).finding(fault)


def _wrapping(tokenizer: Tokenizer) -> tuple[list[list[int]], bool]:
    """The ids added before and after a text, and whether the tokenizer itself states them.

    tiktoken and SentencePiece leave that to their caller.
    """
    if tokenizer.vocabulary is None:
        return list(wrapping_of(lambda text, adds: tokenizer.encode(text, bos_eos=adds))), True
    stated = tokenizer.facts.stated_wrapping
    return [list(ids) for ids in stated or tokenizer.wrapping()], stated is not None


def _added(side: Side, around: Sequence[Sequence[int]]) -> str:
    def named(id_: int) -> str:
        return f"{side.vocabulary.piece(id_)} (id {id_})" if side.vocabulary else f"id {id_}"

    places = zip(around, ("before", "after"), strict=True)
    parts = [f"{' '.join(map(named, ids))} {place} a text" for ids, place in places if ids]
    return " and ".join(parts) or "nothing"
