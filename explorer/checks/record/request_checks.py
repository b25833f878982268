"""The checks of what a request holds besides its messages. A docstring says what passing means."""

from collections.abc import Iterator

from explorer.checks.record.check import Fault, check
from explorer.core.errors import ExplorerError
from explorer.core.invisible import quoted
from explorer.core.wording import listed, plural
from explorer.prompts.chat import bans
from explorer.prompts.subjects import ChatSubject


@check(
    "warning",
    "It sets a variable that the chat template does not read.",
    "Check the name, or use a template that reads it.",
)
def option_ignored(subject: ChatSubject) -> Iterator[Fault]:
    """The format reads every variable that the request sets."""
    request, format_ = subject.chat.request, subject.chat.format_
    given = {*request.variables, *({"chat_template"} & request.others.keys())}
    if unread := format_.unread(given):
        yield Fault(f"Not read by {format_.name}: {listed(sorted(map(str, unread)))}.")


@check(
    "warning",
    "A stop string can be written inside a longer token, where matching by ids misses it.",
    "Match stop strings on the decoded text, or stop at those tokens too.",
)
def stop_inside_token(subject: ChatSubject) -> Iterator[Fault]:
    """No token holds a stop string together with other text."""
    others = subject.chat.request.others
    # As OpenAI, Anthropic and Ollama take them.
    options = others["options"] if isinstance(others.get("options"), dict) else {}
    given = others.get("stop") or others.get("stop_sequences") or options.get("stop") or []
    stops = [given] if isinstance(given, str) else given
    if not (isinstance(stops, list) and all(isinstance(stop, str) for stop in stops)):
        raise ExplorerError("stop is not text or a list of texts.")
    if len(stops) > bans.MAX_ENTRIES:
        raise ExplorerError(f"There are over {bans.MAX_ENTRIES} stop strings.")
    for stop in filter(None, dict.fromkeys(stops)):
        if longer := bans.tokens_around(subject.tokenizer, stop):
            shown = listed([bans.shown(subject.tokenizer, [id_]) for id_ in longer], 20)
            yield Fault(
                f"The stop string {quoted(stop)} is inside {plural(len(longer), 'longer token')}, "
                f"where matching by ids misses it: {shown}."
            )


@check(
    "warning",
    "A word that logit_bias or bad_words bans can still be written, in another spelling.",
    "Ban every spelling, or filter the decoded text.",
)
def ban_incomplete(subject: ChatSubject) -> Iterator[Fault]:
    """A ban covers each word after a space and capitalised too."""
    for ban in bans.bans_in(subject.tokenizer, subject.chat.request.others):
        if ban.escapes:
            yield Fault(f"{ban.summary} {ban.escapes}")


CHECKS = [option_ignored, stop_inside_token, ban_incomplete]
