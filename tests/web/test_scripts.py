"""The page's parsers, run by the Node.js that comes with Playwright."""

import hashlib
import json
import shutil
import struct
import subprocess
import zipfile
from dataclasses import asdict
from pathlib import Path

import gguf
from playwright._impl._driver import compute_driver_executable

from explorer.runtime import policy
from explorer.web.core.calls import FILE_NAMES
from tests.mock_hub import FIM

SCRIPTS = Path(__file__).parent / "scripts"
HUGE = 200 * policy.MB


def node(script, *arguments):
    command = [compute_driver_executable()[0], SCRIPTS / script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sent(*drops, **limits):
    config = {"limits": asdict(policy.LOCAL) | limits, "fileNames": FILE_NAMES}
    asked = [config, [list(map(str, drop)) for drop in drops]]
    return json.loads(node("find_tokenizers.mjs", json.dumps(asked)))


def paths(result):
    return [sorted(upload) for upload in result["uploads"]]


def folder(path, *names):
    """Each file holds its own name."""
    for name in names:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(name)
    return path


def lengthen(path):
    with path.open("ab") as file:
        file.truncate(HUGE)


def zipped(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def sha1(data):
    return hashlib.sha1(data).hexdigest()


def test_links_and_the_journal():
    assert "pass 5" in node("link.mjs")


def test_only_a_checkpoints_tokenizer_is_sent(tmp_path):
    wanted = ["additional_chat_templates/tools.jinja", "config.json", "tokenizer.json"]
    rest = ["README.md", "trainer_state.json", "step-5/config.json", ".cache/vocab.txt"]
    model = folder(tmp_path / "model", *wanted, *rest)
    shutil.copy(model / "tokenizer.json", model / "step-5")
    (model / "train.toml").write_text('base = "gpt2"\r\nlr = 1e-4\r\n')
    more = folder(tmp_path / "more", "tokenizer.json", "gguf/q4.gguf", "old/vocab.txt", "a.json")
    (more / "gguf/q4.gguf").write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 0, 0))
    (more / "mine.json").write_bytes(FIM)
    lengthen(model / "model.safetensors")
    lengthen(model / "optimizer.distcp")
    run = folder(tmp_path / "run", "step-10/tokenizer.json", "step-9/vocab.txt", "log.txt")
    twins = folder(tmp_path / "twins", "a/tok/vocab.txt", "b/tok/vocab.txt")
    recipe = folder(tmp_path / "recipe", "parts/ranks")
    (recipe / "mine.toml").write_text('version = 1\r\nbase = "parts/ranks"')
    one, several, alike, loose, selected, built, weights, mixed = sent(
        [model],
        [run, folder(tmp_path / "odd", "ranks")],
        [twins],
        [model / "tokenizer.json", run / "step-10/tokenizer.json"],
        [path for path in model.iterdir() if path.is_file()],
        [recipe],
        [model / "model.safetensors"],
        [more],
    )
    assert paths(one) == [[f"model/{name}" for name in wanted]]
    assert "as copies, by name and size: step-5." in one["notes"][0]
    assert paths(mixed) == [
        ["more/mine.json", "more/tokenizer.json"],
        ["gguf/q4.gguf"],
        ["old/vocab.txt"],
    ]
    assert paths(several) == [["odd/ranks"], ["step-9/vocab.txt"], ["step-10/tokenizer.json"]]
    assert paths(alike) == [["a tok/vocab.txt"], ["b tok/vocab.txt"]]
    assert paths(loose) == [["tokenizer.json"], ["tokenizer.json"]]
    assert paths(selected) == [["config.json", "tokenizer.json"]]
    assert paths(built) == [["recipe/mine.toml", "recipe/parts/ranks"]]
    assert "only weights" in weights["problems"][0]


def test_loose_files_are_told_apart(tmp_path):
    names = ["vocab.txt", "tokenizer.json", "vocab.json", "merges.txt", "config.json", "b.model"]
    a, b, c, merges, config, odd = (folder(tmp_path, *names) / name for name in names)
    for name, base in {"hub.toml": "gpt2", "local.toml": "./vocab.txt"}.items():
        (tmp_path / name).write_text(f'base = "{base}"\nversion = 1')
    several, checkpoint, recipes = sent(
        [a, b, c, merges],
        [a, b, config, odd],
        [tmp_path / "hub.toml", tmp_path / "local.toml", a, b],
    )
    assert paths(several) == [["merges.txt", name] for name in names[:3]]
    assert paths(checkpoint) == [
        ["config.json", "tokenizer.json", "vocab.txt"],
        ["b.model", "config.json"],
    ]
    assert "vocab.txt and tokenizer.json came with a config" in checkpoint["notes"][0]
    assert paths(recipes) == [["hub.toml"], ["local.toml", "vocab.txt"], ["tokenizer.json"]]


def test_a_zip_is_read_from_its_directory(tmp_path, monkeypatch):
    content = bytes(range(256)) * 1000
    files = {"ckpt/vocab.txt": content, "ckpt/model.bin": bytes(2 * policy.MB)}
    deflated = zipped(tmp_path / "a.zip", files)
    stored = zipped(tmp_path / "b.zip", {"vocab.txt": content}, zipfile.ZIP_STORED)
    unusual = zipped(tmp_path / "c.zip", files, zipfile.ZIP_LZMA)
    large = zipped(tmp_path / "d.zip", {"vocab.txt": bytes(2 * policy.MB)})
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    wide = zipped(tmp_path / "e.zip", {"README": "first"} | files)
    cut, altered = tmp_path / "cut.zip", tmp_path / "altered.zip"
    cut.write_bytes(deflated.read_bytes()[:-30])
    altered.write_bytes(stored.read_bytes().replace(b"ABC", b"abc", 1))
    both, zip64, *refused = sent(
        [deflated, stored], [wide], [cut], [altered], [unusual], [large], tokenizer_bytes=policy.MB
    )
    assert both["uploads"] == [
        {"ckpt/vocab.txt": sha1(content)},
        {"b.zip/vocab.txt": sha1(content)},
    ]
    assert zip64["uploads"] == both["uploads"][:1]
    causes = ["cut short", "damaged", "unusual compression", "over the limit of 1 MB"]
    for result, cause in zip(refused, causes, strict=True):
        assert result["uploads"] == []
        assert cause in result["problems"][0]


def test_only_a_models_header_is_sent(tmp_path):
    model = tmp_path / "model.gguf"
    writer = gguf.GGUFWriter(model, "llama")
    writer.add_token_list([f"token {number}" for number in range(20_000)])
    writer.add_token_scores([0.5] * 20_000)
    writer.add_array("nested", [[1, 2], [3]])
    writer.add_bool("flag", True)
    writer.add_uint64("wide", 1)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    header = model.read_bytes()
    packed = zipped(tmp_path / "m.zip", {"model.gguf": header + bytes(policy.MB)})
    cut, endless = tmp_path / "cut.gguf", tmp_path / "endless.gguf"
    cut.write_bytes(header[:1000])
    endless.write_bytes(header[:24] + struct.pack("<Q", 2**62))
    lengthen(model)
    lengthen(endless)
    shard = shutil.copy(cut, tmp_path / "model-00002-of-00002.gguf")
    blobs = folder(tmp_path / "blobs", "sha256-licence")
    (blobs / "sha256-ab").hardlink_to(model)
    drops = [model, shard], [packed], [cut], [endless], [blobs / "sha256-ab"], [blobs]
    whole, inside, short, damaged, blob, ollama = sent(*drops, tokenizer_file_bytes=policy.MB)
    assert blob["uploads"] == [{"sha256-ab.gguf": sha1(header)}]
    assert ollama["uploads"] == [{"blobs/sha256-ab.gguf": sha1(header)}]
    assert whole["uploads"] == [{"model.gguf": sha1(header)}]
    assert inside["uploads"] == [{"m.zip/model.gguf": sha1(header)}]
    assert short["uploads"] == [{"cut.gguf": sha1(header[:1000])}]
    with endless.open("rb") as file:
        assert damaged["uploads"] == [{"endless.gguf": sha1(file.read(2**16))}]


def test_a_vocabulary_that_was_built_from_scratch_is_sent_with_its_merges(tmp_path):
    groups = [
        ["merges (1).txt", "vocab (1).json"],
        ["owt_merges.pkl", "owt_vocab.pkl"],
        ["bpe_merges.json", "vocab.json"],
        ["toy.model", "toy.vocab"],
        ["anything.pkl"],
    ]
    run = folder(tmp_path / "run", "meta.pkl", "train.bin", "input.txt", "state.pkl")
    drops = [[folder(tmp_path, name) / name for name in names] for names in groups]
    assert list(map(paths, sent(*drops, [run]))) == [[g] for g in [*groups, ["run/meta.pkl"]]]
