"""The odds of real models, through Python, the command and the page's calls."""

import json
import math
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import torch
import transformers

import explorer
from explorer.loading.spec import local_spec
from explorer.tools import odds as tool
from explorer.web.backend.revisions import Outdated
from explorer.web.backend.visitors import Visitors
from explorer.web.odds import calls
from tests.model.models import SIZE, files, write
from tests.web.page import Page, plain

REPOS = {"gpt2": "openai-community/gpt2", "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct"}
CONTEXT = 48
CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


@cache
def library(source):
    source = REPOS.get(source, source)
    return transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)


def reference(source, ids):
    """By transformers alone: the odds after each id, and the bits of all ids but the first."""
    with torch.no_grad():
        out = library(source)(torch.tensor([ids]), labels=torch.tensor([ids]))
    return out.logits[0].softmax(-1).numpy(), out.loss.item() * (len(ids) - 1) / math.log(2)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A user's checkpoint, in shards, with more rows than tokens."""
    folder = write(tmp_path_factory.mktemp("own"), files() | {"model.safetensors": None})
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=SIZE + 9, num_hidden_layers=1, max_position_embeddings=CONTEXT, **sizes
    )
    torch.manual_seed(0)
    config.initializer_range = 0.5
    transformers.LlamaForCausalLM(config).save_pretrained(folder, max_shard_size="60KB")
    return str(folder)


# One spec for all pages, so that they share the tokenizer's workers.
spec_of = cache(local_spec)


def bits_of(reply):
    return float(re.search(r"([\d.]+) bits for", reply["figure"])[1])


def page_of(folder):
    return Page(folder, visitors=Visitors([spec_of(folder)]))


@pytest.mark.parametrize("name", REPOS)
def test_python_the_command_and_the_page_give_the_figures_of_transformers(name, cli):
    text = "# naïve 😀\nimport numpy as "
    following, bits = explorer.predict(name, text), explorer.surprisal(name, text)
    odds, total = reference(name, ids := explorer.load(name).encode(text))
    assert following.id.tolist() == np.argsort(-odds[-1])[:10].tolist()
    assert following.probability.tolist() == pytest.approx(odds[-1, following.id], abs=1e-4)
    assert list(bits) == ["id", "piece", "start", "end", "bits"]
    expected = [math.nan, *-np.log2(odds[range(len(ids) - 1), ids[1:]])]
    assert bits.bits.tolist() == pytest.approx(expected, abs=1e-3, nan_ok=True)
    per_byte = bits.attrs["bits_per_byte"]
    assert per_byte == pytest.approx(total / len(text[1:].encode()), abs=1e-4)

    healing, healed = explorer.heal(name, text), explorer.predict(name, text, heal=True)
    before = odds[len(healing.ids) - 1]
    among = before[healed.id] / before[healing.candidates].sum()
    assert healed.probability.tolist() == pytest.approx(among, abs=1e-4)

    [record] = json.loads(cli("predict", "-t", name, "--text", text, "--json")[1])
    assert (record["next"], record["bits_per_byte"]) == (following.to_dict("records"), per_byte)
    assert record["healed"] == healed.to_dict("records")
    reply = Page(name).show(text).call("odds", name=name)
    assert plain(reply["figure"]).strip() == f"{per_byte:.2f} bits/byte"
    assert reply["bits"] == pytest.approx(expected[1:], abs=0.01)


def test_bytes_that_the_tokenizer_drops_are_not_counted_as_scored(cli):
    [record] = json.loads(cli("predict", "-t", "smollm2", "--text", "a b \x04 c", "--json")[1])
    assert (record["bytes"], "loses text" in record["notes"][0]) == (5, True)


def test_one_space_collapses_the_answer(cli):
    def lines(text):
        _, out, _ = cli("predict", "-t", "gpt2", "--text", text, "--top", 1)
        return [" ".join(line.split()) for line in out.splitlines() if line]

    assert lines("import numpy as")[2:] == ["“ np” 45941 85%"]
    assert lines("import numpy as ")[2::2] == ["“ids” 2340 40%", "“ np” 45941 85%"]


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("def f(x):", {"bos_eos": True}),
        ("def f(x):", {"mode": "fim", "cursor": 6}),
        ("[70, 71, 72, 70]", {"mode": "ids"}),
        (json.dumps(CHAT), {"mode": "chat"}),
    ],
)
def test_the_model_gets_the_ids_of_the_column(text, settings, own):
    page = page_of(own).show(text, **settings)
    reply, (odds, total) = page.call("odds", name=own), reference(own, ids := page.ids(0))
    assert (reply["ids"], bits_of(reply)) == (ids[1:], pytest.approx(total, abs=0.01))
    assert f'data-token="{odds[-1].argmax()}"' in reply["html"]
    assert ("where trained" in reply["figure"]) == (settings.get("mode") == "chat")
    rank = (odds[1] > odds[1, ids[2]]).sum() + 1
    assert f"its choice number {rank}." in page.call("inspect", name=own, index=2)["html"]
    assert "Nothing comes before" in page.call("inspect", name=own, index=0)["html"]
    assert "model expected" not in page.show("x y z").call("inspect", name=own, index=1)["html"]


@pytest.mark.parametrize(
    ("text", "settings", "read", "words"),
    [
        (str(list(range(70, 130))), {"mode": "ids"}, slice(12, 60), "only tokens 13 to 60 of 60"),
        ("[[70, 71, 72], [73, 74]]", {"mode": "ids"}, slice(3), "the first is scored"),
        ("[-100, 70, 71, -100]", {"mode": "ids"}, slice(1, 3), "-100 are left out"),
        (json.dumps(CHAT), {"mode": "chat", "max_length": 5}, slice(5), "cut off"),
    ],
)
def test_a_part_that_is_scored_alone_is_named(text, settings, read, words, own):
    page = page_of(own).show(text, **settings)
    reply = page.call("odds", name=own)
    assert bits_of(reply) == pytest.approx(reference(own, page.ids(0)[read])[1], abs=1e-2)
    assert words in plain(reply["html"])


def test_python_takes_ids_and_chats_and_warns_of_a_part(own):
    prompt = explorer.chat(own, CHAT)
    assert explorer.predict(own, prompt).equals(explorer.predict(own, prompt.ids))
    assert explorer.predict(own, "a", top=10**6).probability.sum() == pytest.approx(1, abs=1e-4)
    assert explorer.surprisal(own, "a").attrs == {"bits_per_byte": None}
    with pytest.warns(UserWarning, match=f"at most {CONTEXT} tokens"):
        assert explorer.surprisal(own, "x = 1\n" * 500).bits.count() == CONTEXT - 1
    with pytest.raises(explorer.ExplorerError, match="no tokens"):
        explorer.predict(own, "")
    with pytest.raises(explorer.ExplorerError, match="no row for id 50257"):
        explorer.predict("gpt2-code-markers", [15496, 50257])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"auto_map": {"AutoModelForCausalLM": "own.Model"}}, None),
        ({"transformers_weights": "adapter_model.bin"}, None),
        ({"attn_implementation": "team/kernel", "_attn_implementation": "team/kernel"}, None),
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "never run"),
        ({"num_hidden_layers": 2}, "The weights lack model.layers.1"),
        ({"model_type": "bert", "architectures": []}, "does not continue a text"),
    ],
)
def test_a_config_cannot_bring_code_or_random_weights(changes, words, own, tmp_path):
    folder = shutil.copytree(own, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text()) | changes
    code = f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
    write(folder, {"config.json": json.dumps(config).encode(), "own.py": code})
    write(folder, {"adapter_model.bin": b"no pickle"})
    if words:
        with pytest.raises(explorer.ExplorerError, match=words):
            explorer.predict(folder, "a b")
    else:
        assert explorer.predict(folder, "a b").equals(explorer.predict(own, "a b"))
    assert not (tmp_path / "ran").exists()


def test_stale_questions_are_dropped_and_repeated_ones_cost_no_pass(own, monkeypatch):
    eager, other, typist = page_of(own).show("eager"), page_of(own), page_of(own)
    release, submitted, submit = threading.Event(), threading.Semaphore(0), calls._queue.submit
    submit(release.wait, 60)
    monkeypatch.setattr(
        calls._queue, "submit", lambda *work: (submit(*work), submitted.release())[0]
    )
    before, replies = tool._scores.cache_info().misses, []
    with ThreadPoolExecutor(8) as threads:
        for page in (*[eager] * 5, typist.show("ty"), other.show("other")):
            replies.append(threads.submit(page.call, "odds", name=own))
            assert submitted.acquire(timeout=60)
        typist.show("typ")
        release.set()
    assert tool._scores.cache_info().misses - before == 2
    dropped = [isinstance(reply.exception(), Outdated) for reply in replies]
    assert dropped == [*[False] * 5, True, False]
