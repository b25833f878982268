"""The public Python interface. Wherever it takes a tokenizer, it takes anything `load` does."""

from collections.abc import Iterable, Sequence

from explorer.checks import all_checks
from explorer.core.errors import ExplorerError as ExplorerError
from explorer.core.findings import Finding as Finding
from explorer.core.findings import Report as Report
from explorer.core.tokens import Kind as Kind
from explorer.core.tokens import Tokenization as Tokenization
from explorer.corpus.files import Paths
from explorer.loading.build import as_list
from explorer.loading.tokenizer_like import TokenizerLike as TokenizerLike
from explorer.prompts import heal as healing
from explorer.prompts.heal import Healed as Healed
from explorer.prompts.prompt import Prompt as Prompt
from explorer.tools import compare as comparing
from explorer.tools import diff as diffs
from explorer.tools import explain as explanations
from explorer.tools.chat import chat as chat
from explorer.tools.compare.texts_and_chats import texts_and_chats
from explorer.tools.count.count import count as count
from explorer.tools.design.api import SavableTokenizer
from explorer.tools.design.api import extend as extend
from explorer.tools.design.api import load as load
from explorer.tools.design.api import train as train
from explorer.tools.diff import Region as Region
from explorer.tools.divergence import Divergence as Divergence
from explorer.tools.divergence import find_divergence
from explorer.tools.document import TextOrTokens, tokens_of
from explorer.tools.explain import Explanation as Explanation
from explorer.tools.split import pieces

Tokenizer = SavableTokenizer


def check(
    tok: TokenizerLike, text: str | None = None, bos_eos: bool = False, weights: bool | None = None
) -> Report:
    """A list of findings about the tokenizer, and about the text or else a small sample.

    Weights in a local folder are checked too. `weights=True` downloads a Hub model's embedding.
    """
    return all_checks.check(load(tok), text, bos_eos, weights)


def diff(a: TokenizerLike, b: TokenizerLike, text: str) -> list[Region]:
    """The regions, in bytes, where two tokenizers cut the text differently."""
    return diffs.regions(load(a).tokenize(text), load(b).tokenize(text))


def diff_texts(
    tok: TokenizerLike, a: TextOrTokens, b: TextOrTokens, bos_eos: bool = False
) -> Divergence:
    """Where the tokens of two texts first differ, and why. Either may be a `Prompt`, or ids."""
    tokenizer = load(tok)
    return find_divergence(tokens_of(tokenizer, a, bos_eos), tokens_of(tokenizer, b, bos_eos))


def explain(tok: TokenizerLike, text: str) -> Explanation:
    """The stages and steps from the text to its ids."""
    return explanations.explain(load(tok), text)


def compare(
    old: TokenizerLike,
    new: TokenizerLike,
    paths: Paths | None = None,
    *,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    encoding: str = "utf-8",
    field: str | Sequence[str] | None = None,
) -> Report:
    """Findings about how `new` differs from `old`. The texts and chats in `paths` are tried too."""
    own = texts_and_chats(paths, include, exclude, encoding, field)
    return comparing.compare(load(old), load(new), own.texts, own.chats, own.unread, own.no_text)


def heal(tok: TokenizerLike, prompt: str) -> Healed:
    """The prompt backed up to where no token could span its end, and the tokens that could."""
    return healing.heal(load(tok), prompt)


def split(tok: TokenizerLike, text: str, max_tokens: int, overlap: int = 0) -> list[str]:
    """The text in pieces of at most `max_tokens` each. With no overlap, they join to the text."""
    return [piece.text for piece in pieces(load(tok), text, max_tokens, overlap)]


def launch(
    tokenizers: TokenizerLike | Iterable[TokenizerLike] = (),
    *,
    port: int | None = None,
    block: bool | None = None,
) -> str:
    """Open the page, and return its address. It blocks in a script, and not in a notebook."""
    from explorer.web.launch import serve  # Few programs need the server, and it is slow to import.

    return serve(as_list(tokenizers), port, block)
