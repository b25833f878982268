"""The public functions. Each takes a tokenizer in any form that `load` does.

Gradio, pandas and Plotly are slow to import, so they come in only with the call that needs them.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from explorer.analysis import diff as diffs
from explorer.analysis import explain as explanations
from explorer.analysis import heal as healing
from explorer.doctor import compare as comparing
from explorer.doctor import examine
from explorer.inputs import chat as chats
from explorer.inputs.prompt import Prompt
from explorer.loading.build import load, several
from explorer.wording import listed

if TYPE_CHECKING:
    import pandas as pd

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def count(
    paths: Paths,
    tokenizers: Any,
    *,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    encoding: str = "utf-8",
    field: str | Sequence[str] | None = None,
    spent: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    fast: bool = False,
    progress: bool = False,
    syntax: bool = False,
) -> "pd.DataFrame":
    """One row for each file and tokenizer. Skipped files are in `frame.attrs["skipped"]`."""
    from explorer.counting.count import count

    return count(
        paths,
        tokenizers,
        include=include,
        exclude=exclude,
        encoding=encoding,
        field=field,
        spent=spent,
        jobs=jobs,
        scheduler=scheduler,
        fast=fast,
        progress=progress,
        syntax=syntax,
    )


def audit(
    paths: Paths,
    tok: Any,
    max_length: int | None = None,
    template: str | None = None,
    *,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    encoding: str = "utf-8",
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> "pd.DataFrame":
    """One row for each record. `frame.attrs` has the "summary", and the rows "skipped"."""
    from explorer.counting.audit import audit

    return audit(
        paths,
        tok,
        max_length,
        template,
        include=include,
        exclude=exclude,
        encoding=encoding,
        jobs=jobs,
        scheduler=scheduler,
        progress=progress,
    )


def check(tok: Any, text: str | None = None, bos_eos: bool = False) -> examine.Report:
    """A list of findings about the tokenizer, and about the text or else a small sample."""
    return examine.check(load(tok), text, bos_eos)


def diff(a: Any, b: Any, text: str) -> list[diffs.Region]:
    """The regions, in bytes, where two tokenizers cut the text differently."""
    return diffs.regions(load(a).tokenize(text), load(b).tokenize(text))


def explain(tok: Any, text: str) -> explanations.Explanation:
    """The stages and steps from the text to its ids."""
    return explanations.explain(load(tok), text)


def chat(
    tok: Any,
    messages: Any,
    tools: Any = None,
    add_generation_prompt: bool = False,
    template: str | None = None,
    variables: Mapping[str, Any] | None = None,
) -> Prompt:
    """A chat, request or record as the model sees it: `text`, `tokens`, `mask`, `mask_source`."""
    return chats.chat(load(tok), messages, tools, add_generation_prompt, template, variables)


def compare(old: Any, new: Any, paths: Any = None) -> examine.Report:
    """Findings about how `new` differs from `old`. The files in `paths` are tried too."""
    from explorer.counting.given import texts_in

    skipped: list[str] = []
    texts = texts_in(several(paths), skipped.append) if paths else ()
    report = comparing.compare(load(old), load(new), texts)
    if skipped:
        report.skipped["files"] = listed(skipped)
    return report


def heal(tok: Any, prompt: str) -> healing.Healed:
    """The prompt backed up to where no token could span its end, and the tokens that could."""
    return healing.heal(load(tok), prompt)


def launch(tokenizers: Any = (), *, port: int | None = None, block: bool | None = None) -> str:
    """Open the page, and return its address. It blocks in a script, and not in a notebook."""
    from explorer.web.launch import serve

    return serve(several(tokenizers), port, block)
