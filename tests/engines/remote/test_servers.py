"""A server as a tokenizer. The same tests run on the mocks and on the real servers."""

import json

import pytest
import requests

import explorer
from tests import references
from tests.engines.remote import tiny_models
from tests.engines.remote.conftest import cases
from tests.engines.remote.requests_to_try import ASK, REQUESTS, with_a_call
from tests.engines.test_contract import assert_tiles

TEXTS = references.random_texts(15, seed=3)
FIRST_PROMPTS = {
    ("llama-server", "inst"): "<s>[INST] Hi [/INST]",
    ("Ollama", "inst"): "<s>Hi",
    ("vLLM", "inst"): "<s> [INST] Hi [/INST]",
    ("SGLang", "inst"): "<s> [INST] Hi [/INST]",
    ("Ollama", "chatml"): "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n",
}


def only(*kinds, **options):
    return pytest.mark.parametrize("served", list(cases(*kinds, **options)), indirect=True)


def own_count(served, request, route="/v1/chat/completions"):
    body = request | {"model": served.model, "max_tokens": 1, "stream": False}
    # llama-server fails on a reply that is not UTF-8, which random weights may give.
    body["logit_bias"] = {"300": 100}
    answer = requests.post(served.url + route, json=body, timeout=60).json()
    return answer.get("prompt_eval_count") or answer["usage"]["prompt_tokens"]


def test_it_finds_out_which_server_it_is(served):
    facts = served.tokenizer.facts
    assert (facts.library, facts.server) == (served.kind, served.url)


def test_a_requests_count_is_the_servers_own(served):
    for request in REQUESTS[served.model]:
        prompt = explorer.chat(served.tokenizer, request)
        assert len(prompt.tokens) == own_count(served, request), request
        assert_tiles(prompt.tokens, prompt.text)
        assert not prompt.tokens.gaps


def test_the_prompt_is_the_servers_own(served):
    default = "<|im_start|>system\nBe kind.<|im_end|>\n" + FIRST_PROMPTS["Ollama", "chatml"]
    prompt = explorer.chat(served.tokenizer, [{"role": "user", "content": "Hi"}])
    assert prompt.text == FIRST_PROMPTS.get((served.kind, served.model), default)
    assert prompt.tokens.columns()["kind"][0] == "special"


def test_spans_tile_any_text_and_hold_their_tokens(served):
    for text in TEXTS:
        result = served.tokenizer.tokenize(text)
        assert_tiles(result, text)
        assert served.tokenizer.encode(text) == result.ids.tolist()
        if served.model == "chatml":
            assert not result.lossy and served.tokenizer.decode(result.ids) == text


def test_ids_and_kinds_equal_the_checkpoints(served, tmp_path):
    checkpoint = explorer.load(tiny_models.checkpoint(served.model, tmp_path))
    text = "the cat 🦊" + checkpoint.facts.roles["eos"]
    ours, theirs = (one.tokenize(text).record() for one in (served.tokenizer, checkpoint))
    if served.kind == "SGLang":  # It does not say which bytes of a character a token holds.
        ours, theirs = ours["ids"], theirs["ids"]
    else:
        ours["pieces"] = theirs["pieces"]
    assert ours == theirs


@only("llama-server", "Ollama")
def test_bos_special_tokens_and_stop_ids(served):
    tokenizer, is_inst = served.tokenizer, served.model == "inst"
    assert tokenizer.encode("", bos_eos=True) == ([1] if is_inst else [])
    assert sorted(tokenizer.facts.specials.values()) == (
        [0, 1, 2] if is_inst else [350, 351, 352, 353]
    )
    stops = [2] if is_inst else [351, 352] if served.kind == "Ollama" else [350, 352]
    assert list(tokenizer.facts.stop_ids) == stops
    eos = tokenizer.facts.roles["eos"]
    assert len(tokenizer.encode(eos, "parse")) == 1
    if served.kind == "llama-server":
        assert len(tokenizer.encode(eos, "text")) > 1


@only("llama-server", "Ollama", "vLLM", "SGLang", models=["chatml"])
def test_a_prompt_beyond_the_servers_context_is_reported(served):
    prompt = explorer.chat(served.tokenizer, [{"role": "user", "content": "word " * 2500}])
    assert [finding.code for finding in prompt.findings] == ["beyond-model-length"]
    assert "the server's" in prompt.warnings[0] and "4,096" in prompt.warnings[0]


@only("llama-server")
def test_decoding_is_llama_servers_own(served):
    ids = served.tokenizer.encode("the cat . 🦊", bos_eos=True)
    answer = requests.post(f"{served.url}/detokenize", json={"tokens": ids}, timeout=60).json()
    assert served.tokenizer.decode(ids) == answer["content"]


@only("llama-server", models=["chatml"])
def test_llama_server_parses_arguments_and_rewrites_a_schema(served):
    prompt = explorer.chat(served.tokenizer, with_a_call('{"thing":"door"}'))
    assert '"arguments": {"thing": "door"}' in prompt.text and "strict" not in prompt.text
    assert not any("quoted twice" in warning for warning in prompt.warnings)


@only("Ollama", models=["chatml"])
def test_a_request_in_ollamas_own_form_goes_to_its_own_route(served):
    request = with_a_call({"thing": "door"}) | {"options": {"num_predict": 1}}
    prompt = explorer.chat(served.tokenizer, request)
    assert '{"thing":"door"}' in prompt.text
    assert len(prompt.tokens) == own_count(served, request, "/api/chat")


@only("Ollama", models=["inst"])
def test_several_models_are_listed_and_a_refusal_is_passed_on(served):
    for suffix, said in (("", "has several models"), ("#nope", "has no model named nope")):
        with pytest.raises(explorer.ExplorerError, match=f"{said}.*chatml:latest") as raised:
            explorer.load(f"server:{served.url}/v1/{suffix}")
        assert "inst:latest" in str(raised.value)
    with pytest.raises(explorer.ExplorerError, match=f"{served.url} refuses.*not support tools"):
        explorer.chat(served.tokenizer, with_a_call("{}"))


@only("llama-server", "vLLM", models=["chatml"])
def test_the_commands_take_a_server(served, cli, tmp_path):
    text, record = tmp_path / "a.txt", json.dumps({"messages": [ASK]})
    text.write_text("the cat")
    ids = served.tokenizer.encode("the cat")
    assert json.loads(cli("show", "-t", served.name, "--json", text)[1])[0]["ids"] == ids
    shown = json.loads(cli("chat", "-t", served.name, "--json", "--text", record)[1])
    assert shown[served.name]["count"] == own_count(served, json.loads(record))
    assert explorer.count(text, served.name)["tokens"].tolist() == [len(ids)]
    assert explorer.diff(served.name, tiny_models.checkpoint("chatml", tmp_path), "the cat") == []
