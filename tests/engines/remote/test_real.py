"""What only the real servers can show: that the mocks answer as they do, and their other modes."""

import pytest
import requests

import explorer
from tests import references
from tests.engines.remote import real, tiny_models
from tests.engines.remote.requests_to_try import ASK, REPLY, REQUESTS

pytestmark = pytest.mark.real_server
TEXT = "<s>the  cat 🦊<|im_end|> x"


def is_within(part, whole):
    """Whether `whole` has all that `part` has. A mock leaves out what is never read."""
    if isinstance(part, dict):
        return all(key in whole and is_within(item, whole[key]) for key, item in part.items())
    if isinstance(part, list):
        return len(part) == len(whole) and all(map(is_within, part, whole))
    return part == whole


def calls_to(kind, model):
    if kind == "Ollama":
        yield "/api/show", {"model": model, "verbose": True}
        for request in REQUESTS[model]:
            yield "/v1/chat/completions", request | {"model": model, "_debug_render_only": True}
        return
    yield from [("/v1/models", None), ("/props", None), ("/detokenize", {"tokens": [1, 300, 2]})]
    yield (
        "/completion",
        {"prompt": "a", "n_predict": 1, "ignore_eos": True, "grammar": 'root ::= "a"'},
    )
    yield "/tokenize", {"content": list(range(354)), "with_pieces": True}
    for on in (True, False):
        yield "/tokenize", {"content": TEXT, "add_special": on, "parse_special": on}
    for request in [*REQUESTS[model], {"messages": [ASK, REPLY, REPLY]}]:
        yield "/apply-template", request


@pytest.mark.parametrize("model", tiny_models.MODELS)
@pytest.mark.parametrize("kind", ["llama-server", "Ollama"])
def test_a_mock_answers_as_the_real_server_does(start, kind, model):
    urls = start(kind, model).url, start(kind, model, True).url
    for route, body in calls_to(kind, model):
        method = "POST" if body else "GET"
        ours, theirs = (
            requests.request(method, url + route, json=body, timeout=60) for url in urls
        )
        assert ours.status_code == theirs.status_code
        assert is_within(ours.json(), theirs.json()), (route, ours.text, theirs.text)


def test_llama_server_with_a_key_and_several_models(tmp_path, monkeypatch):
    (folder := tmp_path / "models").mkdir()
    for name in tiny_models.MODELS:
        tiny_models.write_gguf(name, tmp_path).rename(folder / f"{name}.gguf")
    with real.llama_server(folder, "--api-key", "sesame") as url:
        with pytest.raises(explorer.ExplorerError, match="needs a key"):
            explorer.load(f"server:{url}#inst")
        monkeypatch.setenv("EXPLORER_SERVER_KEY", "sesame")
        with pytest.raises(explorer.ExplorerError, match="Choose one of chatml, inst"):
            explorer.load(f"server:{url}")
        assert explorer.chat(f"server:{url}#inst", [ASK]).text.startswith("<s>[INST]")


def test_ollamas_own_engine_gives_its_own_ids_and_count(tmp_path, monkeypatch):
    extras = "SYSTEM Be kind.\nMESSAGE user Hi\nMESSAGE assistant Hello"
    monkeypatch.setitem(tiny_models.MODELFILES, "inst", extras)
    with real.ollama(tmp_path, OLLAMA_NEW_ENGINE="1") as url:
        served = explorer.load(f"server:{url}#inst")
        for text in ("the cat", *references.random_texts(10, seed=5)):
            body = {"model": "inst", "prompt": text or "a", "raw": True, "stream": False}
            body["options"] = {"num_predict": 1}
            answer = requests.post(f"{url}/api/generate", json=body, timeout=60).json()
            assert len(served.encode(text or "a", bos_eos=True)) == answer["prompt_eval_count"]
        folder = tiny_models.checkpoint("inst", tmp_path)
        assert "encodes-differently" in {one.code for one in explorer.compare(folder, served)}


def test_llama_server_under_an_alias_and_with_no_prefill(tmp_path):
    model = tiny_models.write_gguf("chatml", tmp_path)
    with real.llama_server(model, "--alias", "a,mine", "--no-prefill-assistant") as url:
        prompt = explorer.chat(f"server:{url}#mine", [ASK, REPLY])
    assert "Yes<|im_end|>" in prompt.text and not any("open" in note for note in prompt.notes)
