"""Checks of a tokenizer's special and added tokens. A docstring says what passing means."""

from collections.abc import Iterator

from explorer.checks.refusals import skipping_refusal
from explorer.core.errors import ExplorerError
from explorer.core.findings import ExploreSettings, Finding, NotApplicable, by_code
from explorer.core.invisible import quoted
from explorer.core.tokens import BROKEN, SPACE_MARK
from explorer.core.wording import listed, plural
from explorer.engines.engine import ROLES
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts import fim

# A special token is tried in each of these contexts, as a faulty one often works alone.
CONTEXTS = ("{}", "no {} no", "yes{}", "{}yes", "yes\n{}\n")


def most_tried(tokenizer: Tokenizer) -> int:
    """How many tokens a check tries one by one. Each costs a server several calls."""
    return 64 if tokenizer.facts.remote else 3000


def marked_tokens(tokenizer: Tokenizer) -> dict[str, int]:
    """The ids of the special and added tokens to try, by name."""
    marked = list(tokenizer.facts.marked(tokenizer.vocabulary).items())
    if not marked:
        raise NotApplicable("It has no special or added tokens to try.")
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
    if facts.server and not facts.stop_ids:
        raise ExplorerError(f"{facts.library} does not say at which ids it stops.")
    return list(facts.stop_ids) or ([] if eos is None else [eos])


def _matches(tokenizer: Tokenizer, text: str, id_: int) -> bool:
    return id_ in tokenizer.tokenize(text).ids


def pad_is_eos(tokenizer: Tokenizer) -> Iterator[Finding]:
    """Padding and the end of a sequence have different ids."""
    pad, eos = tokenizer.role_id("pad"), tokenizer.role_id("eos")
    if pad is None or eos is None:
        raise NotApplicable("No config or recipe names both a pad and an EOS token.")
    if pad == eos:
        name = tokenizer.facts.roles["eos"]
        yield Finding(
            "pad-is-eos",
            "warning",
            f"pad and eos are both id {pad}, {name}. Training code that masks padding by id also "
            "masks every end of sequence, so the model never learns to stop.",
            "Give padding a token of its own, or mask by the attention mask and not by id.",
            f"Bye{name}",
            opens=ExploreSettings(specials="parse"),
        )


def special_split(tokenizer: Tokenizer) -> Iterator[Finding]:
    """A special token that matches in one place matches everywhere."""
    faulty = []
    for name, id_ in marked_tokens(tokenizer).items():
        failures = []
        for context in CONTEXTS:
            with skipping_refusal():  # The vocabulary may lack the context's letters.
                if not _matches(tokenizer, context.format(name), id_):
                    failures.append(context)
        # Whitespace tokens rightly join with the whitespace around them.
        if 0 < len(failures) < len(CONTEXTS) and name.strip() and id_ != tokenizer.facts.unknown_id:
            faulty.append((name, id_, failures))
    if not faulty:
        return
    name, id_, failures = faulty[0]
    added = tokenizer.facts.stored.get("added_tokens") or ()
    settings = next((token for token in added if token["content"] == name), {})
    works = next(context for context in CONTEXTS[::-1] if context not in failures).format(name)
    cause = "The text is changed or cut before special tokens are looked for."
    fix = "Cut the text at special tokens before anything else is done to it."
    if settings.get("single_word"):
        cause, fix = "It is marked single_word=true.", "Add it with single_word=False."
    elif settings.get("normalized"):
        prepends = "Prepend" in str(tokenizer.facts.stored.get("normalizer"))
        normalizer = "a Prepend normalizer" if prepends else "the normalizer"
        cause = f"It is marked normalized=true, and {normalizer} changes what is looked for."
        fix = "Add it with normalized=False."
    others = f" So are {listed([other for other, _, _ in faulty[1:]])}." if faulty[1:] else ""
    yield Finding(
        "special-split",
        "warning" if settings.get("single_word") else "error",
        f"{name} is id {id_} in {quoted(works)}, but is split into ordinary tokens in "
        f"{quoted(failures[0].format(name))}.{others} {cause}",
        fix,
        f"{failures[0].format(name)} {works}",
    )


def special_never_matched(tokenizer: Tokenizer) -> Iterator[Finding]:
    """Each special token can be typed in a text."""
    never = [
        name
        for name, id_ in marked_tokens(tokenizer).items()
        if not any(_matches(tokenizer, context.format(name), id_) for context in CONTEXTS[:2])
    ]
    if never:
        # A tokenizer.json has no way to ask for this, so there it is a fault.
        meant = "added_tokens" not in tokenizer.facts.stored
        why = "That is by design if only your code should insert them, by id. " if meant else ""
        yield Finding(
            "special-never-matched",
            "info" if meant else "warning",
            f"Never matched in text: {plural(len(never), 'special token')}, {listed(never)}. "
            f"{why}A prompt or data set that spells one out gets ordinary tokens.",
            "Insert them by id, or turn matching on (in a recipe, match_specials = true).",
            never[0],
        )


def added_token_corrupt(tokenizer: Tokenizer) -> Iterator[Finding]:
    """Each added token decodes to its own text."""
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
        yield Finding(
            "added-token-corrupt",
            "error",
            f"The added token {quoted(name)} (id {marked[name]}) is decoded as {quoted(shown)}."
            f"{others} {cause}",
            "Spell added tokens in ASCII, or train them into the vocabulary.",
            name,
            opens=ExploreSettings(specials="parse"),
        )


def required_token_missing(tokenizer: Tokenizer) -> Iterator[Finding]:
    """Every required token is in the vocabulary."""
    markers = fim.markers(tokenizer)
    if not (tokenizer.facts.required or any(markers)):
        raise NotApplicable("Nothing is required of it. List tokens under `required` in a recipe.")
    missing = [name for name in tokenizer.facts.required if not fim.has_token(tokenizer, name)]
    fix = "Add them to the special tokens, and resize the model's embeddings to match."
    if missing:
        message = f"The recipe requires {listed(missing, 8)}, which the vocabulary lacks."
        yield Finding("required-token-missing", "error", message, fix, "".join(missing[:8]))
    elif any(markers) and not all(markers):
        absent = [role for role, name in zip(fim.ROLES, markers, strict=True) if not name]
        present = list(filter(None, markers))
        message = (
            f"It has {listed(present)}, but no fill-in-the-middle {' or '.join(absent)} token."
        )
        yield Finding("required-token-missing", "warning", message, fix, "".join(present))


def config_mismatch(tokenizer: Tokenizer) -> Iterator[Finding]:
    """The tokenizer's files agree with each other."""
    vocabulary, facts = tokenizer.vocabulary, tokenizer.facts
    if vocabulary is None or not (facts.roles or any(facts.stored.values())):
        raise NotApplicable("It has no config to compare with its vocabulary.")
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
        yield Finding(
            "config-mismatch",
            "error",
            f"The files disagree: {'; '.join(text for _, text in problems[:3])}. "
            "Programs that read different files will use different ids.",
            "Correct the config or post-processor, or save all the files again in one step.",
            str(problems[0][0]),
            opens=ExploreSettings(specials="parse"),
        )
    yield from _ignored_switches(tokenizer)
    for message in facts.stored.get("unreadable", {}).values():
        fix = "Repair the file. Until then, the model's size and stop ids cannot be checked."
        yield Finding("config-mismatch", "warning", message, fix, "")


def _ignored_switches(tokenizer: Tokenizer) -> Iterator[Finding]:
    added = dict(zip(("bos", "eos"), tokenizer.wrapping(), strict=True))
    for role, stated in tokenizer.facts.stored.get("config_adds", {}).items():
        id_ = tokenizer.role_id(role)
        if id_ is not None and stated != (id_ in added[role]):
            name = tokenizer.facts.roles[role]
            yield Finding(
                "config-mismatch",
                "error",
                f"tokenizer_config.json says add_{role}_token is {str(stated).lower()}, but the "
                f"post-processor {'does not add' if stated else 'adds'} {name}, and it decides.",
                f"In transformers, set tokenizer.add_{role}_token = {stated} and save again, "
                "which rewrites the post-processor. Or correct the config.",
                "Hello",
                opens=ExploreSettings(bos_eos=True),
            )


CHECKS = by_code(
    pad_is_eos,
    special_split,
    special_never_matched,
    added_token_corrupt,
    required_token_missing,
    config_mismatch,
)
