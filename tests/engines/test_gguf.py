import zipfile
from functools import partial

import pytest

import explorer
from explorer.loading import gguf_file
from explorer.loading.bundle import Bundle
from tests import references
from tests.engines import ggufs
from tests.engines.ggufs import needs_llama_cpp
from tests.engines.subjects import subject

TEXTS = [*references.random_texts(30), "from . import a , b ! it 's ?"]


@pytest.fixture
def model(tmp_path):
    return ggufs.write(tmp_path / "model.gguf")


@needs_llama_cpp
@pytest.mark.parametrize("kind", ggufs.KINDS)
def test_switches_and_decoding_match_llama_cpp(kind, tmp_path):
    path = ggufs.write(tmp_path / "m.gguf", kind, lambda writer: writer.add_add_eos_token(True))
    tokenizer, real = explorer.load(path), ggufs.library(path)
    for text in TEXTS:
        ids = real.tokenize(text.encode(), add_bos=True, special=False)
        assert tokenizer.tokenize(text, "text", bos_eos=True).ids.tolist() == ids
        if kind == "gguf-bpe":
            assert tokenizer.decode(ids) == real.detokenize(ids, special=True).decode()


@needs_llama_cpp
def test_roles_templates_and_stop_ids_come_from_the_metadata(tmp_path):
    named = [{"name": "default", "template": "plain"}, {"name": "tool_use", "template": "tools"}]
    path = ggufs.write(tmp_path / "m.gguf", change=lambda writer: writer.add_chat_template(named))
    tokenizer = explorer.load(path)
    facts = tokenizer.facts
    assert facts.template_variables == {"bos_token": "<|im_start|>", "eos_token": "<|endoftext|>"}
    assert (facts.template, facts.templates["tool_use"]) == ("plain", "tools")
    assert (facts.library, facts.stop_ids) == ("llama.cpp", [tokenizer.role_id("eos")])


@needs_llama_cpp
def test_normalized_words_keep_their_places():
    result = subject("gguf-wordpiece")[0].tokenize("IMPÖRT  猫 self")
    spans = zip(result.starts, result.ends, strict=True)
    assert [result.source[start:end].decode().strip() for start, end in spans] == [
        "IMPÖRT",
        "猫",
        "self",
    ]


def test_only_the_header_is_read_from_a_file_a_folder_or_a_zip(model, tmp_path):
    header = Bundle.at(model).read(model.name)
    assert len(header) < model.stat().st_size - 1024
    with zipfile.ZipFile(tmp_path / "m.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("model.gguf", header + bytes(130 * 2**20))
    with model.open("r+b") as file:
        file.truncate(20 * 2**30)
    # Ollama keeps its models under their hashes.
    nameless = tmp_path / "sha256-0a1b"
    nameless.hardlink_to(model)
    for path in (model, tmp_path, tmp_path / "m.zip"):
        assert Bundle.at(path).read("model.gguf") == header
    assert Bundle.at(nameless).read(nameless.name) == header


@needs_llama_cpp
def test_a_first_shard_loads_from_its_header_alone(tmp_path):
    def as_shard(writer):
        writer.add_uint16("split.no", 0)
        writer.add_uint16("split.count", 2)

    path = ggufs.write(tmp_path / "m-00001-of-00002.gguf", change=as_shard)
    path.write_bytes(Bundle.at(path).read(path.name))
    (tmp_path / "m-00002-of-00002.gguf").write_bytes(b"GGUF")
    expected = subject("gguf-bpe")[1]("import os")
    assert explorer.load(tmp_path).tokenize("import os").ids.tolist() == expected


def test_a_header_cut_anywhere_says_so(model):
    header = Bundle.at(model).read(model.name)
    for size in (*range(1, 60), *range(60, len(header), 331), len(header) - 1):
        with pytest.raises(explorer.ExplorerError, match=r"m\.gguf is cut short"):
            gguf_file.header("m.gguf", [header[:size]])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(99), "is not a GGUF file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"GGUF\1" + bytes(99), "version 1"),
        (b"GGUF\3" + bytes(11) + b"\xff" * 99, "is damaged"),
        (b"GGUF\3" + bytes(11) + b"\1" + bytes(7) + b"\xff" * 99, "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_file_is_explained(data, words, tmp_path):
    (tmp_path / "m.gguf").write_bytes(data)
    with pytest.raises(explorer.ExplorerError, match=words):
        explorer.load(tmp_path / "m.gguf")


def numbers_for_tokens(writer):
    writer.add_tokenizer_model("llama")
    writer.add_array("tokenizer.ggml.tokens", [1, 2])


@needs_llama_cpp
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"architecture": "teapot"}, "unknown model architecture: 'teapot'"),
        ({"kind": numbers_for_tokens}, "holds no vocabulary"),
        ({"change": lambda writer: writer.add_tokenizer_pre("new")}, "unknown pre-tokenizer"),
    ],
)
def test_what_llama_cpp_refuses_is_explained(options, words, tmp_path):
    with pytest.raises(explorer.ExplorerError, match=words):
        explorer.load(ggufs.write(tmp_path / "m.gguf", **options))


@needs_llama_cpp
def test_a_text_that_aborts_llama_cpp_fails_alone(tmp_path, capfd):
    path = ggufs.write(tmp_path / "m.gguf", partial(ggufs.spm, with_bytes=False))
    tokenizer = explorer.load(path)
    before = tokenizer.tokenize("the tea").ids.tolist()
    with pytest.raises(explorer.ExplorerError, match=r"llama\.cpp gave up on this text"):
        tokenizer.tokenize("猫")
    assert tokenizer.tokenize("the tea").ids.tolist() == before
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("failure", ["ImportError('no')", "RuntimeError('no libllama')"])
def test_without_the_extra_one_line_says_what_to_install(failure, model, monkeypatch, tmp_path):
    (tmp_path / "llama_cpp.py").write_text(f"raise {failure}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(explorer.ExplorerError, match=r'^[^\n]*pip install "llama-cpp-python\S*"$'):
        explorer.load(model)
