"""The public API: four named Gradio endpoints, under the page's limits."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from typing import Any

import gradio as gr
from gradio.events import api

from explorer import policy, worker
from explorer.counting import summary, tally
from explorer.counting.files import File
from explorer.counting.job import Job, guarded_counter
from explorer.counting.reading import Reader
from explorer.counting.run import threads
from explorer.doctor import examine
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError, explained
from explorer.inputs.ids import decode_rows
from explorer.loading.spec import Spec, remote
from explorer.server.visitors import Visitors, description_of
from explorer.tokens import without_surrogates


@contextmanager
def _reported() -> Iterator[None]:
    try:
        with explained("The arguments are not valid", "Compare them with the API's description."):
            yield
    except ExplorerError as error:
        raise gr.Error(str(error), print_exception=False) from None


def _deadline(*texts: str) -> float:
    size = sum(len(without_surrogates(text)[1]) for text in texts)
    policy.require_size("The text", size, policy.current().text_bytes, "Send it in parts.")
    return policy.current().deadline(size)


def add(visitors: Visitors) -> None:
    def spec(name: str) -> Spec:
        return visitors.launched.get(name) or remote(name)

    def tokenize(
        text: str, tokenizer: str = "gpt2", specials: str | None = None, bos_eos: bool = False
    ) -> dict[str, Any]:
        """Cut a text into tokens. Gives count, ids, pieces, starts, ends, kinds, gaps and lossy."""
        with _reported():
            how = (text, specials or None, bos_eos)
            result = worker.run(Tokenizer.tokenize, spec(tokenizer), *how, deadline=_deadline(text))
            return {"tokenizer": tokenizer, **result.record()}

    def decode(ids: list[int] | str, tokenizer: str = "gpt2", skip_special: bool = False) -> str:
        """Turn ids into text. They may be a list, or a string as a log prints them."""
        with _reported():
            text = ids if isinstance(ids, str) else json.dumps(ids)
            rows, absent = worker.run(decode_rows, spec(tokenizer), text, skip_special)
            if absent:
                raise ExplorerError(f"{tokenizer} has no token with id {absent[0]}. Check the ids.")
            return "\n".join(rows)

    def count(texts: dict[str, str], tokenizers: list[str]) -> dict[str, Any]:
        """Count tokens in texts, given by name. Gives rows, as explorer.count does, and skipped."""
        with _reported(), threads(1) as pool:
            limits = policy.current()
            if not 0 < len(tokenizers) <= limits.columns or len(texts) > limits.upload_files:
                most = f"1 to {limits.columns} tokenizers and at most {limits.upload_files:,} texts"
                raise ExplorerError(f"That is too few or too many. Give {most}.")
            _deadline(*texts.values())
            contents = {name: without_surrogates(text)[1] for name, text in texts.items()}
            found = [File(name, len(d), partial(BytesIO, d)) for name, d in contents.items()]
            libraries = {name: description_of(spec(name)).facts.library for name in tokenizers}
            counters = {n: guarded_counter(spec(n), library) for n, library in libraries.items()}
            job = Job(found, counters, Reader(field=None))
            deque(job.steps(*pool), maxlen=0)
            frame = job.table(tally.columns(spent=True, fast=False))
            return {"rows": json.loads(summary.as_json(frame)), "skipped": frame.attrs["skipped"]}

    def check(tokenizer: str, text: str | None = None, bos_eos: bool = False) -> dict[str, Any]:
        """Run the doctor. Gives findings, and the checks that passed or were skipped."""
        with _reported():
            deadline = 3 * _deadline(text or "")
            report = worker.run(examine.check, spec(tokenizer), text, bos_eos, deadline=deadline)
            return {"tokenizer": tokenizer, **report.as_dict()}

    for endpoint in (tokenize, decode, count, check):
        api(endpoint, api_name=endpoint.__name__, concurrency_limit=2, concurrency_id="api")
