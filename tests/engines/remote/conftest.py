"""`served` is each server with each tiny model. The real ones run under `-m real_server`."""

from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

import pytest

import explorer
from tests.engines.remote import mocks, real, tiny_models

MOCKS = {"llama-server": mocks.LlamaServer, "Ollama": mocks.Ollama, "vLLM": mocks.Vllm}
MOCKS["SGLang"] = mocks.Sglang


class Served(NamedTuple):
    kind: str
    model: str
    url: str
    name: str
    tokenizer: explorer.Tokenizer


@pytest.fixture(scope="session")
def start(tmp_path_factory):
    """A function that gives a server, which it starts on first use."""
    with ExitStack() as servers:

        @cache
        def url_of(kind, is_real, *models):
            folder = tmp_path_factory.mktemp("served")
            if not is_real:
                return servers.enter_context(MOCKS[kind](folder, *models)).url
            if kind == "Ollama":
                return servers.enter_context(real.ollama(folder))
            return servers.enter_context(real.llama_server(tiny_models.write_gguf(*models, folder)))

        @cache
        def started(kind, model, is_real=False):
            is_shared = kind == "Ollama"
            url = url_of(kind, is_real, *(tiny_models.MODELS if is_shared else [model]))
            name = f"server:{url}#{model}" if is_shared else f"server:{url}"
            return Served(kind, model, url, name, explorer.load(name))

        yield started


def cases(*kinds, models=tuple(tiny_models.MODELS)):
    """The arguments of `start`, for the mocks and for the real servers."""
    for kind in kinds:
        for model in models:
            yield pytest.param((kind, model), id=f"mock-{kind}-{model}")
            if kind in ("llama-server", "Ollama"):
                case, marks = (kind, model, True), pytest.mark.real_server
                yield pytest.param(case, id=f"real-{kind}-{model}", marks=marks)


@pytest.fixture(params=list(cases(*MOCKS)))
def served(request, start):
    return start(*request.param)
