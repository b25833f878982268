"""Fill-in-the-middle prompts."""

import pytest

import explorer
from explorer.prompts.fim import fim_prompt, marker_sets
from explorer.prompts.prompt import Settings, Unsupported
from tests import references


def test_fill_in_the_middle():
    tokenizer = explorer.load("cl100k_base")
    made = fim_prompt(tokenizer, "a return", Settings(cursor=4, order="psm"))
    prompt = "<|fim_prefix|>a re<|fim_suffix|>turn<|fim_middle|>"
    assert made.tokens.ids.tolist() == references.ids("cl100k_base", prompt)
    assert made.roles == ["template", "prefix", "prefix", "template", "suffix", "template"]
    assert "splits “ return”" in made.warnings[0]
    assert "Healing takes off “ re”" in made.notes[0]
    made = fim_prompt(tokenizer, "a return", Settings(cursor=1, order="spm"))
    assert made.text == "<|fim_suffix|> return<|fim_prefix|>a<|fim_middle|>"
    assert made.warnings == []
    made = fim_prompt(tokenizer, "a return", Settings(cursor=1, order="megatron"))
    assert made.text == "<|fim_prefix|><|fim_suffix|> return<|fim_middle|>a"
    with pytest.raises(Unsupported):
        fim_prompt(explorer.load("gpt2"), "a", Settings())


def test_a_control_token_in_the_code_is_named():
    tokenizer, code = explorer.load("cl100k_base"), 'a = "<|fim_suffix|>"\n'
    for cursor in (0, len(code)):
        [warning] = fim_prompt(tokenizer, code, Settings(cursor=cursor, bos_eos=True)).warnings
        assert "holds “<|fim_suffix|>”" in warning
    assert fim_prompt(explorer.load("mistral-v3"), "[PREFIX]", Settings()).warnings == []


def test_either_set_of_markers():
    tokenizer = explorer.load("cl100k-starcoder")
    sets = marker_sets(tokenizer)
    assert sorted(some.prefix for some in sets) == ["<fim_prefix>", "<|fim_prefix|>"]
    for some in sets:
        made = fim_prompt(tokenizer, "ab", Settings(cursor=1, markers=some.prefix))
        assert made.text == some.prefix + "a{}b{}".format(
            *(some.prefix.replace("prefix", role) for role in ("suffix", "middle"))
        )


@pytest.mark.parametrize(
    ("before", "after"), [("def f(", "):\n"), ("  x", " y"), ("", "é"), ("🦊", "")]
)
def test_mistral_fills_in_the_middle_as_its_library_does(before, after, mistral_recipe):
    from mistral_common.protocol.fim.request import FIMRequest
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    settings = Settings(cursor=len(before.encode()))
    expected = MistralTokenizer.v3().encode_fim(FIMRequest(prompt=before, suffix=after))
    for tokenizer in (explorer.load("mistral-v3"), mistral_recipe):
        made = fim_prompt(tokenizer, before + after, settings)
        assert (made.ids, made.tokens.gaps) == (expected.tokens, [])
        assert made.text == f"<s>[SUFFIX]{after}[PREFIX]{before}"


@pytest.fixture(scope="module")
def mistral_recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("fim") / "mine.toml"
    path.write_text('version = 1\nbase = "mistral-v3"\n')
    return explorer.load(path)


@pytest.mark.parametrize("order", ["psm", "megatron"])
@pytest.mark.parametrize(("before", "after"), [("def f(", "):\n"), ("  f", " é")])
@pytest.mark.transformers5
def test_code_llama_fills_in_the_middle_as_transformers_does(before, after, order):
    from transformers import CodeLlamaTokenizer

    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{n:02X}>" for n in range(256)), *"▁def():", "▁d", "▁▁"]
    vocab = {piece: id_ for id_, piece in enumerate(pieces)}
    real = CodeLlamaTokenizer(vocab=vocab, merges=[("▁", "d"), ("▁", "▁")])
    settings = Settings(cursor=len(before), order=order)
    made = fim_prompt(explorer.load(real), before + after, settings)
    real.backend_tokenizer.pre_tokenizer = None  # Its infilling mode means to add no space.
    assert made.ids == real(before, suffix=after, suffix_first=order != "psm")["input_ids"]
