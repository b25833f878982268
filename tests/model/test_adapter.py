"""A PEFT adapter's embeddings: its own rows, over those of its base."""

import json

import numpy as np
import pytest

import explorer
from explorer.core.errors import LoadingWarning
from explorer.model.reading import weights_of
from tests import mock_hub
from tests.loading.test_downloads import hub  # noqa: F401
from tests.model.models import END, SIZE, START, as_file, embedding, files, model, write
from tests.model.test_reading import never, ranges  # noqa: F401

IN, OUT = "base_model.model.model.embed_tokens", "base_model.model.lm_head"
BASE, OTHER = embedding([START, END]), embedding(seed=5)
ROWS = f"{IN}.token_adapter.trainable_tokens_delta"
PER_TOKEN, SHARED = OTHER[:, :4].copy(), OTHER[:4]
REPLACED = np.concatenate([BASE[:START], OTHER[[1, 0]], BASE[END + 1 :]])


def adapter_files(tensors, base="base", **config):
    config = json.dumps({"base_model_name_or_path": base, **config}).encode()
    own = {"adapter_config.json": config, "adapter_model.safetensors": as_file(tensors)}
    return {name: data for name, data in files().items() if name.startswith("tokenizer")} | own


@pytest.mark.parametrize(
    ("tensors", "config", "expected"),
    [
        ({}, {}, [BASE]),
        ({f"{IN}.base_layer.weight": OTHER}, {}, [OTHER]),
        ({f"{IN}.weight": OTHER}, {"modules_to_save": ["embed_tokens"]}, [OTHER, BASE]),
        ({f"{OUT}.modules_to_save.default.weight": OTHER}, {}, [BASE, OTHER]),
        ({f"{IN}.weight": OTHER, f"{OUT}.weight": BASE}, {"base": "gone"}, [OTHER, BASE]),
        ({ROWS: OTHER[:2]}, {"trainable_token_indices": [END, START]}, [REPLACED]),
        (
            {ROWS: OTHER[:2]},
            {"trainable_token_indices": {"embed_tokens": [END, START]}},
            [REPLACED],
        ),
        (
            {
                f"{IN}.lora_embedding_A": PER_TOKEN.T.copy(),
                f"{IN}.lora_embedding_B": SHARED.T.copy(),
            },
            {"lora_alpha": 8},
            [BASE + 2 * PER_TOKEN @ SHARED, BASE],
        ),
        (
            {f"{OUT}.lora_B.weight": PER_TOKEN, f"{OUT}.lora_A.weight": SHARED},
            {"alpha_pattern": {"lm_head": 6}, "use_rslora": True},
            [BASE, BASE + 3 * PER_TOKEN @ SHARED],
        ),
    ],
)
def test_an_adapter_changes_its_bases_embeddings(tensors, config, expected, tmp_path):
    model(tmp_path / "base", BASE)
    folder = write(tmp_path / "lora", adapter_files(tensors, **config))
    matrices = [matrix.take() for matrix in weights_of(explorer.load(folder)).matrices]
    np.testing.assert_allclose(matrices, expected, atol=1e-4)


def test_trained_rows_may_lie_beyond_the_bases(tmp_path):
    model(tmp_path / "base", BASE[:START])
    contents = adapter_files({ROWS: OTHER[:1]}, trainable_token_indices=[END])
    assert {START, END} & set(never(write(tmp_path / "lora", contents))) == {START}


@pytest.mark.parametrize(
    ("tensors", "config", "words"),
    [
        ({}, {"base": "/no/such/folder"}, "is no folder here"),
        ({}, {"base": "lora"}, "is an adapter too"),
        ({}, {"base": "a/b"}, "a/b, is on the Hub. .*--weights"),
        ({ROWS: OTHER[:2]}, {"trainable_token_indices": [1]}, "does not fit"),
        ({ROWS: OTHER[:1]}, {"trainable_token_indices": [SIZE]}, "does not fit"),
        ({}, {"lora_alpha": "much"}, "has a bad lora_alpha"),
    ],
)
def test_an_adapter_that_cannot_be_judged_says_why(tensors, config, words, tmp_path):
    model(tmp_path / "base", BASE)
    with pytest.raises(explorer.ExplorerError, match=words):
        weights_of(explorer.load(write(tmp_path / "lora", adapter_files(tensors, **config))))


def test_without_its_base_an_adapters_own_embedding_is_judged(tmp_path):
    with pytest.warns(LoadingWarning, match="Only the adapter's own input embedding"):
        assert START in never(write(tmp_path, adapter_files({f"{IN}.weight": BASE}, "gone")))


def test_a_base_on_the_hub_is_downloaded_but_no_repo_names_a_folder(ranges, monkeypatch, tmp_path):  # noqa: F811
    contents = adapter_files({ROWS: OTHER[:1]}, "team/base", trainable_token_indices=[END])
    monkeypatch.setitem(mock_hub.REPOS, "team/base", files(BASE))
    monkeypatch.setitem(mock_hub.REPOS, "team/tuned", contents)
    for source in ("team/tuned", write(tmp_path / "lora", contents)):
        assert {START, END} & set(never(source)) == {START}
    with pytest.warns(LoadingWarning, match="base, team/base, using the weights downloaded on"):
        weights_of(explorer.load(tmp_path / "lora"))
    monkeypatch.setitem(mock_hub.REPOS, "team/odd", adapter_files({}, str(model(tmp_path))))
    with pytest.raises(explorer.ExplorerError, match="is no folder here"):
        never("team/odd")
