"""Checks of a tokenizer's special and added tokens."""

from collections.abc import Iterator

import regex

from explorer.checks.registry import PARSED, REGISTRY, Fault, skipping_refusal
from explorer.core.errors import ExplorerError
from explorer.core.findings import ExploreSettings, NotApplicable, NotChecked
from explorer.core.tokens import BROKEN, SPACE_MARK
from explorer.core.wording import listed, plural, quoted
from explorer.engines.engine import ROLES
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts import fim

CHECKS = REGISTRY["specials"]
# A special token is tried in each of these contexts, as a faulty one often works alone.
CONTEXTS = ("{}", "no {} no", "yes{}", "{}yes", "yes\n{}\n")
WORD = regex.compile(r" ?\p{L}[\w ]*")
PREPEND_ONCE = (
    "Put the word-start mark only before the whole text: use the pre-tokenizer "
    'Metaspace(prepend_scheme="first", split=False), and no Prepend normalizer.'
)


def most_tried(tokenizer: Tokenizer) -> int:
    """How many tokens a check tries one by one. Each costs a server several calls."""
    return 64 if tokenizer.facts.has_slow_calls else 3000


def marked_tokens(tokenizer: Tokenizer) -> dict[str, int]:
    """The ids of the special and added tokens to try, by name."""
    marked = list(tokenizer.facts.marked(tokenizer.vocabulary).items())
    if not marked:
        tokenizer.required_vocabulary(NotChecked)
        raise NotApplicable("The tokenizer has no special or added tokens to try.")
    # New tokens come last, and a model's own markers mostly first.
    half = most_tried(tokenizer) // 2
    return dict(marked[:half] + marked[-half:])


def require_readable(tokenizer: Tokenizer, *names: str) -> None:
    """Stops a check that depends on one of the model's configs, if that file is damaged."""
    for name, why in tokenizer.facts.stored.get("unreadable", {}).items():
        if name in names:
            raise ExplorerError(why)


def stop_ids(tokenizer: Tokenizer) -> list[int]:
    """The ids at which generation stops: the model's stop ids, or else its EOS."""
    require_readable(tokenizer, "generation_config.json")
    facts, eos = tokenizer.facts, tokenizer.role_id("eos")
    if facts.renders_requests and not facts.stop_ids:
        raise ExplorerError(f"{facts.library} does not say at which ids it stops.")
    return list(facts.stop_ids) or ([] if eos is None else [eos])


def typed_ids(tokenizer: Tokenizer, text: str) -> list[int]:
    """The ids of a text with special tokens in it, at which a class may raise unless told."""
    return tokenizer.encode(text, "parse" if tokenizer.facts.is_users_class else None)


@CHECKS.add(
    "warning",
    "Give padding a token of its own, or mask by the attention mask and not by id.",
    passes="Padding and the end of a sequence have different ids.",
)
def pad_is_eos(tokenizer: Tokenizer) -> Iterator[Fault]:
    """Padding and the end of a sequence have one id."""
    pad, eos = tokenizer.role_id("pad"), tokenizer.role_id("eos")
    if pad is None or eos is None:
        raise NotApplicable("No config or recipe names both a pad and an EOS token.")
    if pad == eos:
        name = tokenizer.facts.roles["eos"]
        yield Fault(
            f"pad and eos are both id {pad}, {name}. Training code that masks padding by id also "
            "masks every end of sequence, so the model never learns to stop.",
            example=f"Bye{name}{tokenizer.facts.roles['pad']}",
            opens=ExploreSettings(specials="parse", show_ids=True),
        )


@CHECKS.add(
    "error",
    "Cut the text at special tokens before anything else is done to it.",
    passes="Each special token that was tried matches in every context, or in none.",
)
def special_split(tokenizer: Tokenizer) -> Iterator[Fault]:
    """A special token matches in some contexts and not in others."""
    added = {token["content"]: token for token in tokenizer.facts.stored.get("added_tokens") or ()}
    faulty = []
    for name, id_ in marked_tokens(tokenizer).items():
        if added.get(name, {}).get("single_word") and WORD.fullmatch(name):
            continue  # A word is meant not to match inside a longer one.
        failures = []
        for context in CONTEXTS:
            with skipping_refusal():  # The vocabulary may lack the context's letters.
                if id_ not in typed_ids(tokenizer, context.format(name)):
                    failures.append(context)
        # Whitespace tokens rightly join with the whitespace around them.
        if 0 < len(failures) < len(CONTEXTS) and name.strip() and id_ != tokenizer.facts.unknown_id:
            faulty.append((name, id_, failures))
    if not faulty:
        return
    name, id_, failures = faulty[0]
    settings = added.get(name, {})
    works = next(context for context in CONTEXTS[::-1] if context not in failures).format(name)
    cause = "The text is changed or cut before special tokens are looked for."
    fix = ""
    if settings.get("single_word"):
        cause, fix = "It is marked single_word=true.", "Add it with single_word=False."
    elif settings.get("normalized"):
        prepends = "Prepend" in str(tokenizer.facts.stored.get("normalizer"))
        normalizer = "a Prepend normalizer" if prepends else "the normalizer"
        cause = f"It is marked normalized=true, and {normalizer} changes what is looked for."
        # Alone, that setting would make a Prepend normalizer put a space after the token.
        fix = f"Add it with normalized=False. {PREPEND_ONCE if prepends else ''}".strip()
    others = f" So are {listed([other for other, _, _ in faulty[1:]])}." if faulty[1:] else ""
    yield Fault(
        f"{name} is id {id_} in {quoted(works)}, but is split into ordinary tokens in "
        f"{quoted(failures[0].format(name))}.{others} {cause}",
        fix,
        example=f"{failures[0].format(name)} {works}",
        severity="warning" if settings.get("single_word") else "error",
    )


@CHECKS.add(
    "warning",
    "Insert them by id, or turn matching on (in a recipe, match_specials = true).",
    passes="Each special token that was tried can be typed in a text.",
)
def special_never_matched(tokenizer: Tokenizer) -> Iterator[Fault]:
    """Typing a special token never gives it."""
    never = [
        name
        for name, id_ in marked_tokens(tokenizer).items()
        if all(id_ not in typed_ids(tokenizer, context.format(name)) for context in CONTEXTS[:2])
    ]
    if never:
        # A tokenizer.json has no way to ask for this, so there it is a fault.
        meant = "added_tokens" not in tokenizer.facts.stored
        why = "That is by design if only your code should insert them, by id. " if meant else ""
        yield Fault(
            f"Never matched in text: {plural(len(never), 'special token')}, {listed(never)}. "
            f"{why}A prompt or data set that spells one out gets ordinary tokens.",
            example=never[0],
            severity="info" if meant else "warning",
        )


@CHECKS.add(
    "error",
    "Spell added tokens in ASCII, or train them into the vocabulary.",
    passes="Each added token that was tried decodes to its own text.",
)
def added_token_corrupt(tokenizer: Tokenizer) -> Iterator[Fault]:
    """An added token decodes to a different text."""
    clashing = {entry.id for entry in tokenizer.vocabulary.shadowed} if tokenizer.vocabulary else ()
    marked = {name: id_ for name, id_ in marked_tokens(tokenizer).items() if id_ not in clashing}
    decoded = {name: tokenizer.decode([id_]) for name, id_ in marked.items()}

    def plain(text: str) -> str:
        return text.replace(SPACE_MARK, " ").strip().casefold()

    # A class may decode its own specials to nothing.
    wrong = [name for name, text in decoded.items() if text and plain(text) != plain(name)]
    if wrong:
        name = wrong[0]
        cause = "The decoder changes it."
        if tokenizer.facts.bytes_as == "alphabet":
            cause = "The byte-level decoder reads its letters as stand-ins for bytes."
        shown = decoded[name].replace(BROKEN, "⟨broken byte⟩")
        others = f" So are {listed(wrong[1:])}." if wrong[1:] else ""
        yield Fault(
            f"The added token {quoted(name)} (id {marked[name]}) is decoded as {quoted(shown)}."
            f"{others} {cause}",
            example=name,
            opens=PARSED,
        )


@CHECKS.add("warning", PREPEND_ONCE, passes="No added token that was tried gains a space.")
def added_token_gains_space(tokenizer: Tokenizer) -> Iterator[Fault]:
    """A space that was not in the text appears after an added token that is not special."""

    def gains_space(name: str) -> bool:
        with skipping_refusal():  # The vocabulary may lack the context's letters.
            return f"{name} ," in tokenizer.decode(tokenizer.encode(f"a {name},a"))
        return False

    added = [n for n in marked_tokens(tokenizer) if n.strip() and n not in tokenizer.facts.specials]
    if added and gains_space("a"):
        raise NotApplicable("The decoder puts a space after every word.")
    if faulty := list(filter(gains_space, added)):
        example = f"a {faulty[0]},a"
        others = f" So it is after {listed(faulty[1:])}." if faulty[1:] else ""
        yield Fault(
            f"A space is put after the added token {quoted(faulty[0])}, as the text that follows "
            f"it is encoded as if it began there.{others} The model learns to write that space.",
            example=example,
            versus=(example, tokenizer.decode(tokenizer.encode(example))),
        )


@CHECKS.add(
    "error",
    "Add them to the special tokens, and resize the model's embeddings to match.",
    passes="Every required token is in the vocabulary.",
)
def required_token_missing(tokenizer: Tokenizer) -> Iterator[Fault]:
    """A recipe's `required` token, or one of three fill-in-the-middle markers, is absent."""
    markers = fim.markers(tokenizer)
    if not (tokenizer.facts.required or any(markers)):
        raise NotApplicable("No token is required. List tokens under `required` in a recipe.")
    missing = [name for name in tokenizer.facts.required if not fim.has_token(tokenizer, name)]
    if missing:
        message = f"The recipe requires {listed(missing, 8)}, which the vocabulary lacks."
        yield Fault(message, example="".join(missing[:8]))
    elif any(markers) and not all(markers):
        absent = [role for role, name in zip(fim.ROLES, markers, strict=True) if not name]
        present = list(filter(None, markers))
        message = (
            f"It has {listed(present)}, but no fill-in-the-middle {' or '.join(absent)} token."
        )
        yield Fault(message, example="".join(present), severity="warning")


@CHECKS.add(
    "error",
    "Correct the config or post-processor, or save all the files again in one step.",
    passes="The tokenizer's files agree with each other.",
)
def config_mismatch(tokenizer: Tokenizer) -> Iterator[Fault]:
    """The config, special-token map, post-processor and vocabulary disagree. That includes
    `add_bos_token` and `add_eos_token`. Only a warning if a model's config cannot be read.
    """
    vocabulary, facts = tokenizer.vocabulary, tokenizer.facts
    if vocabulary is None or not (facts.roles or any(facts.stored.values())):
        raise NotApplicable("There is no config to compare with the vocabulary.")
    problems = [
        (name, f"the {role} token is named as {name}, which the vocabulary lacks")
        for role, name in facts.roles.items()
        if tokenizer.role_id(role) is None
    ]
    config, special_map = facts.stored.get("config_roles", {}), facts.stored.get("map_roles", {})
    problems += [
        (config[role], f"the {role} token is {config[role]} in tokenizer_config.json, but "
         f"{special_map[role]} in special_tokens_map.json")
        for role in ROLES
        if role in config and config[role] != special_map.get(role, config[role])
    ]  # fmt: skip
    stated = [(token["id"], token["content"]) for token in facts.stored.get("added_tokens") or ()]
    stated += facts.stored.get("config_tokens", {}).items()
    stated += facts.stored.get("post_processor_tokens", ())
    for id_, name in dict.fromkeys(stated):
        if (piece := vocabulary.piece(id_) or "unused") != name:
            problems.append((name, f"{name} is stated to be id {id_}, but that id is {piece}"))
    if problems:
        yield Fault(
            f"The files disagree: {'; '.join(text for _, text in problems[:3])}. "
            "Programs that read different files will use different ids.",
            example=str(problems[0][0]),
            opens=PARSED,
        )
    yield from _ignored_settings(tokenizer)
    for message in facts.stored.get("unreadable", {}).values():
        fix = "Repair the file. Until then, the model's size and stop ids cannot be checked."
        yield Fault(message, fix, severity="warning")


def _ignored_settings(tokenizer: Tokenizer) -> Iterator[Fault]:
    added = dict(zip(("bos", "eos"), tokenizer.wrapping(), strict=True))
    for role, stated in tokenizer.facts.stored.get("config_adds", {}).items():
        id_ = tokenizer.role_id(role)
        if id_ is not None and stated != (id_ in added[role]):
            name = tokenizer.facts.roles[role]
            yield Fault(
                f"tokenizer_config.json says add_{role}_token is {str(stated).lower()}, but the "
                f"post-processor {'does not add' if stated else 'adds'} {name}, and it decides.",
                f"In transformers, set tokenizer.add_{role}_token = {stated} and save again, "
                "which rewrites the post-processor. Or correct the config.",
                example="Hello",
                opens=ExploreSettings(bos_eos=True),
            )
