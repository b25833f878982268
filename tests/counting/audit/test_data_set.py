import gzip
import json
import threading

import numpy as np
import pandas as pd
import pytest

import explorer
from explorer import audit, progress
from explorer.counting.audit import data_set as auditing
from explorer.counting.charts import audit_chart
from explorer.errors import Cancelled
from tests.loading.test_files import written
from tests.references import DATA

MODEL = DATA / "cases" / "models" / "sound-chat"


def chat(reply, question="Say it."):
    turns = [("user", question), ("assistant", reply)]
    return {"messages": [{"role": role, "content": text} for role, text in turns if text]}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


RECORDS = [chat("Yes."), chat("word " * 60), chat(None), chat("a <|im_start|> b"), {"text": "hi"}]


@pytest.fixture(scope="module")
def model():
    """Being live, it needs no worker."""
    return explorer.load(MODEL)


@pytest.mark.parametrize("header", ["INSTRUCTION,INPUT,OUTPUT", "instruction,Input,output"])
def test_a_spreadsheets_columns_may_be_in_any_case(header, model, tmp_path):
    frame = audit(written(tmp_path, {"a.csv": f"{header}\nAdd,12 and 30,42\n"}), model)
    record = {"instruction": "Add", "input": "12 and 30", "output": "42"}
    assert frame["tokens"].tolist() == [len(explorer.chat(model, record).tokens)]


def test_each_record_is_as_chat_gives_it(model, tmp_path):
    frame = audit(written(tmp_path, {"a.jsonl": lines(RECORDS)}), model, max_length=50)
    prompts = [explorer.chat(model, record["messages"]) for record in RECORDS[:4]]
    plain = len(model.tokenize("hi"))
    assert list(frame) == ["file", "row", "tokens", "trained", "problems"]
    assert frame["tokens"].tolist() == [*(len(prompt.tokens) for prompt in prompts), plain]
    assert frame["trained"].tolist() == [*(sum(prompt.mask) for prompt in prompts), plain]
    assert frame["problems"].tolist() == [
        [],
        ["end-cut-off", "too-long"],
        ["nothing-trained"],
        ["special-in-content"],
        [],
    ]
    summary = frame.attrs["summary"]
    assert (summary["records_cut_share"], summary["records_with_errors"]) == (1 / 5, 2)
    assert summary["trained_cut"] == sum(prompts[1].mask[50:])
    assert summary["limit_for_99_percent"] == len(prompts[1].tokens)


def test_every_form_gives_the_same_and_bad_rows_are_listed(model, tmp_path, monkeypatch):
    monkeypatch.setattr(auditing, "BATCH_RECORDS", 2)
    records = RECORDS[:4]
    windows = "\ufeff" + lines(records).replace("\n", "\r\n\r\n")
    forms = {
        "a.jsonl": lines(records),
        "b.json": json.dumps(records, indent=1),
        "c.jsonl.gz": gzip.compress(windows.encode()),
        "d.parquet": pd.DataFrame(records).to_parquet(),
        "e.jsonl": '{"who": 1, "what": 2}\n{oops\n' + lines(records),
        "f.json": json.dumps([*records, records[0]])[:-9],
    }
    frame = audit(written(tmp_path, forms), model)
    assert frame["tokens"].tolist() == frame["tokens"].tolist()[:4] * 6
    assert frame["row"].tolist()[4:20] == [1, 2, 3, 4, 1, 3, 5, 7, 1, 2, 3, 4, 3, 4, 5, 6]
    skipped = frame.attrs["skipped"]
    assert [entry.get("row") for entry in skipped] == [1, 2, None]
    assert "who" in skipped[0]["reason"]
    assert frame.attrs["summary"]["damaged_files"] == [str(tmp_path / "f.json")]


def test_it_reports_progress_and_stops_when_cancelled(model, tmp_path, monkeypatch):
    monkeypatch.setattr(auditing, "BATCH_RECORDS", 5)
    cancel, said = threading.Event(), []

    def listen(message, share):
        said.append(message)
        if share:
            cancel.set()

    with progress.listening(listen, cancel), pytest.raises(Cancelled):
        audit(written(tmp_path, {"a.jsonl": lines(RECORDS * 50)}), model)
    assert said == ["Auditing…", "Auditing: 5 records"]


@pytest.mark.parametrize("limit", [None, 1, 77, 100_000])
@pytest.mark.parametrize("longest", [1, 90, 50_000])
def test_the_histogram_holds_every_record_on_its_side_of_the_limit(limit, longest):
    tokens = np.append(np.random.default_rng(0).integers(1, min(longest, 90) + 1, 300), longest)
    frame = pd.DataFrame({"file": "a", "row": range(301), "tokens": tokens})
    summary = {"max_length": limit, "longest": longest, "median": int(np.median(tokens))}
    whole, cut = audit_chart.histogram(frame, summary).data[:2]
    over = int((tokens > (limit or longest)).sum())
    assert (sum(whole.y), sum(cut.y)) == (301 - over, over)
    assert all(tokens[row] > limit for _, row in cut.customdata)


def test_the_command(cli, tmp_path, model, monkeypatch):
    written(tmp_path, {"a.jsonl": lines(RECORDS), "ok.jsonl": lines(RECORDS[:1]), "x.json": "{}"})
    status, out, _ = cli("audit", "-t", MODEL, "a.jsonl", "--json", cwd=tmp_path)
    assert status == 1
    assert json.loads(out)["records"][2]["problems"] == ["nothing-trained"]

    monkeypatch.setattr(
        auditing.worker, "spec_for", lambda _, real=auditing.worker.spec_for: real(model)
    )
    flags = ("--max-length", 50, "--plot", "p.html")
    status, out, _ = cli("audit", "-t", MODEL, "a.jsonl", *flags, cwd=tmp_path)
    assert (status, out.splitlines()[0]) == (1, "2 of 5 records have an error.")
    assert "A limit of 50 cuts 1 record (20%)" in out
    assert "At: a.jsonl:2" in out
    assert "limit: 50" in (tmp_path / "p.html").read_text("utf-8")
    assert cli("audit", "-t", MODEL, "ok.jsonl", cwd=tmp_path)[0] == 0
    for arguments, words in {
        ("x.json",): "no record to audit",
        ("a.jsonl", "--max-length", "0"): "1 or more",
        ("a.jsonl", "--plot", "absent/p.html"): "cannot be written",
        ("a.jsonl", "-t", "gpt2"): "one tokenizer",
    }.items():
        status, out, error = cli("audit", "-t", MODEL, *arguments, cwd=tmp_path)
        assert (status, out, words in error) == (2, "", True), error
