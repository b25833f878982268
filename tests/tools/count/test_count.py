import base64
import gzip
import json
import os
import random
import shutil

import pandas as pd
import pytest

import explorer
from explorer.corpus import reader
from explorer.corpus.files import SAMPLES
from explorer.tools.count import charts, summary
from explorer.tools.count.measure import SPENT_ON
from tests import references
from tests.engines.test_custom import Wrapper
from tests.loading.test_files import written
from tests.references import DATA, DEFAULTS


def names(frame, folder):
    return sorted(os.path.relpath(name, folder) for name in frame["file"])


def test_counts_are_the_librarys_on_exact_bytes(tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "s", ignore=shutil.ignore_patterns("__pycache__"))
    written(
        tmp_path, {"windows.py": b"\xef\xbb\xbfa = 1\r\n\r\nb<|endoftext|>\r\n", "empty.txt": b""}
    )
    frame = explorer.count([tmp_path], [*DEFAULTS, "bert"], spent=True)
    assert len(frame) == 24 * 5
    for row in frame.itertuples():
        data = (tmp_path / row.file).read_bytes()
        assert (row.tokens, row.bytes) == (
            len(references.ids(row.tokenizer, data.decode())),
            len(data),
        )
    assert frame[list(SPENT_ON)].sum(axis=1).equals(frame["tokens"])
    # Without `spent`, whitespace is found from the ids and not from the bytes.
    assert explorer.count([tmp_path], [*DEFAULTS, "bert"]).equals(
        frame.drop(columns=list(SPENT_ON))
    )


def test_what_the_tokens_are_spent_on(tmp_path):
    written(tmp_path, {"a.py": "if x:\n   y=12 é<|endoftext|>"})
    row = explorer.count(tmp_path, "gpt2", spent=True).iloc[0]
    assert row[list(SPENT_ON)].tolist() == [2, 1, 3, 1, 2, 1, 1, 0]
    assert (row["whitespace"], row["lines"], row["special"], row["language"]) == (3, 2, 1, "Python")


def test_base64_and_hex_are_not_names(tmp_path):
    data = random.Random(0).randbytes(3000)
    name = "src/main/java/org/example/v2/utf8/test_a_sha256_of_int32_is_not_base64_data"
    written(tmp_path, {"a": base64.b64encode(data), "b": data[:20].hex(), "c": name})
    frame = explorer.count(tmp_path, "gpt2", spent=True)
    assert (frame["encoded_data"] / frame["tokens"]).tolist() == [1, 1, 0]


def test_gitignore_and_patterns(tmp_path):
    files = dict.fromkeys(["a.py", "a.log", "keep.log", "build/b.py", "src/c.py", "src/d.py"], "x")
    files |= {"src/e.log": "x", ".git/config": "x", "src/.gitignore": "/d.py"}
    written(tmp_path / "repo", {**files, ".gitignore": "\ufeff*.log\r\n!keep.log\r\nbuild/\r\n"})
    repo, kept = tmp_path / "repo", ["a.py", "keep.log", "src/c.py"]
    packed = shutil.make_archive(tmp_path / "packed", "zip", repo)
    assert names(explorer.count(repo, "gpt2", exclude=".gitignore"), repo) == kept
    assert names(explorer.count(packed, "gpt2", exclude=".gitignore"), packed) == kept
    assert names(explorer.count(repo, "gpt2", include="*.py", exclude="src"), repo) == ["a.py"]
    assert names(explorer.count(repo / "src", "gpt2", exclude=".*"), repo) == ["src/c.py"]
    assert names(explorer.count(repo / "build", "gpt2"), repo) == ["build/b.py"]


def test_what_cannot_be_read_is_listed(tmp_path):
    late = b"a " * reader.PART + b"\xff"
    written(tmp_path, {"ok": "é", "image": b"\x89PNG\0", "latin": b"caf\xe9", "late": late})
    (tmp_path / "link").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe")
    frame = explorer.count(tmp_path, "gpt2")
    reasons = {os.path.basename(e["file"]): e["reason"][:9] for e in frame.attrs["skipped"]}  # noqa: PTH119
    assert names(frame, tmp_path) == ["ok"]
    assert reasons == {
        "image": "binary",
        **dict.fromkeys(["latin", "late"], "not UTF-8"),
        **dict.fromkeys(["link", "pipe"], "unreadabl"),
    }
    latin = explorer.count(tmp_path / "latin", "gpt2", encoding="latin-1")
    assert latin["tokens"].tolist() == [len(references.ids("gpt2", "café"))]


@pytest.mark.parametrize("name", ["c.jsonl", "c.jsonl.gz", "c.parquet"])
def test_a_corpus_is_counted_row_by_row(name, tmp_path):
    texts = ["one\u2028two", None, "", "three\r\n"]
    if name.endswith("parquet"):
        pd.DataFrame({"Body": texts}).to_parquet(tmp_path / name)
    else:
        rows = "\r\n".join(json.dumps({"Body": text}, ensure_ascii=False) for text in texts)
        data = f"\ufeff{rows}\r\n\r\n".encode()
        written(tmp_path, {name: gzip.compress(data) if name.endswith("gz") else data})
    frame = explorer.count(tmp_path / name, "mistral-v3", field="body")
    assert frame["tokens"].tolist() == [
        sum(len(references.ids("mistral-v3", t or "")) for t in texts)
    ]
    assert [entry["row"] for entry in frame.attrs["skipped"]] == [2]
    wrong = explorer.count(tmp_path / name, "gpt2")
    assert wrong.empty
    assert "choose one of Body with --field" in wrong.attrs["skipped"][0]["reason"]


def test_bad_rows_spoil_only_themselves(tmp_path):
    rows = [
        b'{"text": "a"}',
        b"{oops",
        b'{"text": "\xff"}',
        b"[" * 100_000,
        b"[1]",
        b'{"text": "\\ud800"}',
    ]
    frame = explorer.count(written(tmp_path, {"c.jsonl": b"\n".join(rows)}), "gpt2")
    assert [entry["row"] for entry in frame.attrs["skipped"]] == [2, 3, 4, 5]
    assert frame["documents"].tolist() == [2]


@pytest.mark.parametrize("name", [*DEFAULTS, "bert", "t5"])
def test_a_document_that_is_cut_is_still_exact(name, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "PART", 9000)
    text = references.real_code(50_000) + "é 猫🦊, " * 4000
    row = explorer.count(written(tmp_path, {"big": text}), name).iloc[0]
    whole = explorer.load(name).tokenize(text)
    assert (row["tokens"], row["exact"]) == (len(references.ids(name, text)), True)
    assert (row["bytes"], row["dropped_bytes"]) == (len(whole.source), whole.dropped_bytes)


def test_llama_is_cut_where_it_cuts_itself(tmp_path, capfd):
    text = "one, two " * 150_000
    with pytest.warns(UserWarning, match="gains nothing for llama3"):
        frame = explorer.count(written(tmp_path, {"big": text}), "llama3", fast=True)
    assert frame["tokens"].tolist() == [len(explorer.load("llama3").tokenize(text))]
    assert (frame["exact"].item(), capfd.readouterr().err) == (True, "")


def test_a_cut_that_cannot_be_checked_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "PART", 20_000)
    written(tmp_path, {"digits": "1234567890" * 5000})
    assert explorer.count(tmp_path, ["o200k_base", Wrapper])["exact"].tolist() == [False, False]


def test_one_failing_tokenizer_does_not_stop_the_others(tmp_path):
    written(tmp_path, {"a": "no", "b": "now"})
    frame = explorer.count(tmp_path, ["gpt2", DATA / "cases" / "missing_bytes.tiktoken"])
    assert len(frame) == 3
    assert "0x77" in frame.attrs["skipped"][0]["reason"]
    assert summary.verdict(frame).startswith("gpt2 needs")


def test_a_tokenizer_that_loses_text_is_never_the_cheapest():
    frame = explorer.count(SAMPLES / "code", ["bert", "gpt2", "mistral-v3"], exclude="__pycache__")
    assert summary.grouped(frame).nsmallest(1, "tokens")["tokenizer"].item() == "bert"
    assert summary.verdict(frame).startswith("mistral-v3 is the cheapest on 12 files")


def test_fast_counts_agree_and_name_their_encoder(tmp_path):
    written(tmp_path, {f"{n}.txt": text for n, text in enumerate(references.random_texts(40))})
    written(tmp_path, {"code.py": references.real_code(50_000)})
    chosen = [*DEFAULTS, "bert", "gpt2-digits"]
    with pytest.warns(UserWarning, match="gains nothing") as warned:
        fast = explorer.count(tmp_path, chosen, fast=True)
    assert fast["tokens"].equals(explorer.count(tmp_path, chosen)["tokens"])
    encoders = dict(zip(fast["tokenizer"], fast["encoder"], strict=True))
    named = {
        name for name in chosen for one in warned if f"nothing for {name}:" in str(one.message)
    }
    assert named == {name for name in chosen if encoders[name] != "gigatoken"}
    assert [encoders[n] for n in ("gpt2", "bert", "gpt2-digits")] == [
        "gigatoken",
        "tokenizers",
        "tiktoken",
    ]


def test_a_printed_frame_does_not_steer_the_terminal(tmp_path, monkeypatch):
    monkeypatch.chdir(written(tmp_path, {"a\x1b[2J": "a"}))
    frame = explorer.count(".", "gpt2")
    assert frame["file"].tolist() == ["a\x1b[2J"]
    views = [frame[:1], frame["file"], frame.iloc[0], frame.groupby("file")["tokens"].sum()]
    views += [explorer.vocabulary("gpt2", "\x1b"), explorer.load("gpt2").tokenize("a").to_frame()]
    views[-1]["piece"] = "\x1b"
    for view in (frame, frame.to_string(), *views):
        assert ("⟨ESC⟩" in str(view), "\x1b" in str(view)) == (True, False)


def test_a_file_name_stays_text(tmp_path, monkeypatch):
    monkeypatch.chdir(written(tmp_path, {"=SUM(1)<b>.txt": "a"}))
    frame = explorer.count(".", "gpt2", spent=True)
    assert summary.as_csv(frame).splitlines()[1].startswith("'=SUM(1)<b>.txt,")
    assert charts.bars(frame, {"gpt2": "red"}).layout.xaxis.ticktext == ("=SUM(1)&lt;b&gt;.txt",)
