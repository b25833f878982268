"""The public Python interface. Wherever it takes a tokenizer, it takes anything `load` does."""

from collections.abc import Iterable

from explorer.analysis import diff as diffs
from explorer.analysis import explain as explanations
from explorer.analysis import heal as healing
from explorer.analysis.diff import Region as Region
from explorer.analysis.explain import Explanation as Explanation
from explorer.analysis.heal import Healed as Healed
from explorer.analysis.split import pieces
from explorer.analysis.vocabulary_table import vocabulary as vocabulary
from explorer.corpus.files import Paths
from explorer.corpus.path_texts import texts_in
from explorer.counting.audit.data_set import audit as audit
from explorer.counting.count import count as count
from explorer.doctor import all_checks
from explorer.doctor import compare as comparing
from explorer.errors import ExplorerError as ExplorerError
from explorer.findings import Finding as Finding
from explorer.findings import Report as Report
from explorer.inputs.chat.chat_prompt import chat as chat
from explorer.inputs.prompt import Prompt as Prompt
from explorer.loading.build import as_list
from explorer.loading.tokenizer_like import TokenizerLike as TokenizerLike
from explorer.tokens import Kind as Kind
from explorer.tokens import Tokenization as Tokenization
from explorer.training.api import extend as extend
from explorer.training.api import train as train
from explorer.training.savable import SavableTokenizer
from explorer.training.savable import load as load
from explorer.weights.api import embeddings as embeddings
from explorer.weights.api import neighbours as neighbours
from explorer.wording import listed

Tokenizer = SavableTokenizer


def check(tok: TokenizerLike, text: str | None = None, bos_eos: bool = False) -> Report:
    """A list of findings about the tokenizer, and about the text or else a small sample."""
    return all_checks.check(load(tok), text, bos_eos)


def diff(a: TokenizerLike, b: TokenizerLike, text: str) -> list[Region]:
    """The regions, in bytes, where two tokenizers cut the text differently."""
    return diffs.regions(load(a).tokenize(text), load(b).tokenize(text))


def explain(tok: TokenizerLike, text: str) -> Explanation:
    """The stages and steps from the text to its ids."""
    return explanations.explain(load(tok), text)


def compare(old: TokenizerLike, new: TokenizerLike, paths: Paths | None = None) -> Report:
    """Findings about how `new` differs from `old`. The files in `paths` are tried too."""
    skipped: list[str] = []
    texts = texts_in(paths, skipped.append) if paths else ()
    report = comparing.compare(load(old), load(new), texts)
    if skipped:
        report.skipped["files"] = listed(skipped)
    return report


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
