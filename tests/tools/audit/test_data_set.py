import gzip
import itertools
import json
import pickle
import threading
from collections import UserDict

import numpy as np
import pandas as pd
import pytest

import explorer
from explorer import audit, worker
from explorer.core.errors import Cancelled, ServerUnavailable, Stopped
from explorer.runtime import progress
from explorer.tools.audit import chart, sources
from tests.engines.remote.mocks import LlamaServer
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
    plain = len(model.tokenize("hi")) + 1  # EOS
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
    monkeypatch.setattr(sources, "BATCH_RECORDS", 2)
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
    monkeypatch.setattr(sources, "BATCH_RECORDS", 5)
    cancel, said = threading.Event(), []

    def listen(message, share):
        said.append(message)
        if share:
            cancel.set()

    with progress.listening(listen, cancel), pytest.raises(Cancelled):
        audit(written(tmp_path, {"a.jsonl": lines(RECORDS * 50)}), model)
    assert said == ["Auditing…", "Auditing: 5 records"]


@pytest.mark.parametrize("limit", [None, 1, 77, 100_000])
@pytest.mark.parametrize("longest", [1, 89, 50_000])
def test_the_histogram_holds_every_record_on_its_side_of_the_limit(limit, longest):
    tokens = np.append(np.random.default_rng(0).integers(1, min(longest, 90) + 1, 300), longest)
    frame = pd.DataFrame({"file": "a", "row": range(301), "tokens": tokens})
    summary = {"max_length": limit, "longest": longest, "median": int(np.median(tokens))}
    whole, cut = chart.histogram(frame, summary).data[:2]
    over = int((tokens > (limit or longest)).sum())
    assert (sum(whole.y), sum(cut.y)) == (301 - over, over)
    assert all(tokens[row] > limit for _, row in cut.customdata)


def test_the_command(cli, tmp_path, model, monkeypatch):
    written(tmp_path, {"a.jsonl": lines(RECORDS), "ok.jsonl": lines(RECORDS[:1]), "x.json": "{}"})
    status, out, _ = cli("audit", "-t", MODEL, "a.jsonl", "--json", cwd=tmp_path)
    assert status == 1
    assert json.loads(out)["records"][2]["problems"] == ["nothing-trained"]

    monkeypatch.setattr(worker, "spec_for", lambda _, real=worker.spec_for: real(model))
    flags = ("--max-length", 50, "--plot", "p.html")
    status, out, _ = cli("audit", "-t", MODEL, "a.jsonl", *flags, cwd=tmp_path)
    assert (status, out.splitlines()[-1]) == (1, "2 of 5 records have an error.")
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


def prepared(model, record):
    prompt = explorer.chat(model, record)
    return {"input_ids": prompt.ids, "labels": np.where(prompt.mask, prompt.ids, -100).tolist()}


class Tensor:
    """As much of a torch tensor as an audit may use."""

    def __init__(self, rows):
        self.tolist = lambda: rows


class MapStyle:
    """As a torch Dataset, which need not be iterable nor raise IndexError."""

    def __init__(self, rows):
        self.rows = rows

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.rows[index % len(self)]


def test_records_and_batches_in_any_container_give_their_own_totals(model):
    rows = [prepared(model, chat(reply)) for reply in ("Yes.", "No, not at all.")]
    lengths = [len(row["input_ids"]) for row in rows]
    trained = [sum(label != -100 for label in row["labels"]) for row in rows]

    def padded(lists, pad):
        return [one + [pad] * (max(lengths) - len(one)) for one in lists]

    batch = {
        "input_ids": Tensor(padded([row["input_ids"] for row in rows], 0)),
        "labels": np.array(padded([row["labels"] for row in rows], -100)),
        "attention_mask": padded([[1] * length for length in lengths], 0),
        "pixel_values": Tensor(None),
    }
    packed = {key: rows[0][key] + rows[1][key] for key in rows[0]} | {"seq_lengths": lengths}
    forms = [rows, iter(rows), MapStyle(rows), pd.DataFrame(rows), {"train": rows}, [rows]]
    for data in (*forms, batch, [UserDict(batch)], [packed]):
        frame = audit(data=data, tok=model)
        assert (frame["tokens"].tolist(), frame["trained"].tolist()) == (lengths, trained)
        assert frame.attrs["summary"]["verdict"] == "No problem in 2 records."
    assert frame["sequence"].tolist() == [1, 2]
    assert "as they stand" in frame._repr_html_()
    assert "No problem" not in repr(frame[:1])


def test_an_iterable_is_streamed(model, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_RECORDS", 1)
    cancel, endless = threading.Event(), itertools.repeat({"text": "a"})
    with (
        progress.listening(lambda said, _: "1 " in said and cancel.set(), cancel),
        pytest.raises(Cancelled),
    ):
        audit(endless, model)


def test_what_was_not_checked_is_never_a_pass(model, tmp_path):
    good, ids = chat("Yes."), prepared(model, chat("Yes."))
    written(tmp_path, {"ok.jsonl": lines([good]), "no.jsonl.gz": b"", "README.md": "# Data"})
    for data, code, words in [
        ([good, {"input_ids": [0.5]}, {"q": 1}], "unusable-rows", "2 rows could not be audited"),
        (tmp_path, "unreadable-files", "1 file could not be read"),
        ([{key: ids[key] * 2 for key in ids}], "end-cut-off", "1 check could not run"),
    ]:
        with pytest.warns(UserWarning, match=words):
            frame = audit(data, model)
        summary = frame.attrs["summary"]
        assert (list(frame.attrs["broken"]), summary["status"]) == ([code], 2)
        assert "No problem" not in repr(frame)
        assert audit(data, model, ignore=code).attrs["summary"]["status"] == 0
    for data in ([], [{"q": 1}], tmp_path / "no.jsonl.gz"):
        with pytest.raises(explorer.ExplorerError, match="no record to audit"):
            audit(data, model)


def test_a_record_is_listed_once_under_its_worst_problem(model):
    both = chat("a <|im_start|> " + "word " * 60)
    frame = audit([chat("word " * 60), both], model, 50)
    summary = frame.attrs["summary"]
    assert [(one["code"], one["records"], one["secondary"]) for one in summary["problems"]] == [
        ("end-cut-off", 2, False),
        ("special-in-content", 1, True),
    ]
    report = str(frame)
    assert (report.count("list:1"), report.count("list:2")) == (1, 1)
    assert "Assumed: what is inside the template's generation tags is trained" in report
    assert "the limit is 50. To see what a trainer really does" in report


def test_the_report_is_that_of_check_and_prints_as_the_command_does(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(written(tmp_path, {"a.jsonl": lines(RECORDS)}))
    with pytest.warns(UserWarning, match=r"^2 of 5 records have an error\.$"):
        frame = pickle.loads(pickle.dumps(audit("a.jsonl", MODEL, 50)))
    report, summary = frame.report, frame.attrs["summary"]
    assert isinstance(report, explorer.Report)
    assert (bool(report), report.ok, report.verdict()) == (True, False, summary["verdict"])
    assert [one.code for one in report] == [one["code"] for one in summary["problems"]]
    assert "double-bos" in report.passed
    assert "untrained-token" in report.skipped.keys() - report.passed.keys()
    assert "too-long" not in report.passed  # It is only not listed, beside end-cut-off.
    command = ("audit", "-t", MODEL, "a.jsonl", "--max-length", "50")
    assert cli(*command, cwd=tmp_path)[1] == f"{frame}\n"
    records = json.loads(cli(*command, "--json", cwd=tmp_path)[1])["records"]
    assert records[1]["severities"] == {"end-cut-off": "error", "too-long": "warning"}


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("ignore", [[], ["nothing-trained"], ["nothing-trained", "end-cut-off"]])
def test_terms_given_to_the_report_count_as_those_given_to_the_audit(model, strict, ignore):
    later = audit(RECORDS, model, 5).report
    asked = audit(RECORDS, model, 5, strict=strict, ignore=ignore).report
    assert later.status(strict, ignore) == asked.status()
    assert later.verdict(strict, ignore) == asked.verdict()


def test_a_record_that_stops_its_worker_is_listed_and_the_rest_go_on(model, monkeypatch):
    def run(task, function, spec, packed, *options, size):
        if any(b"hangs" in record for record in packed):
            raise Stopped("It did not finish.")
        return function(model, packed, *options)

    monkeypatch.setattr(worker, "run", run)
    frame = audit([chat("Yes."), chat("hangs"), chat("No.")], model)
    assert frame["row"].tolist() == [1, 3]
    assert frame.attrs["broken"] == {"unusable-rows": "list: row 2: It did not finish."}
    with pytest.raises(Stopped):
        audit([chat("hangs")] * 3, model)


def test_keep_strict_ignore_and_a_pipe(cli, tmp_path, model, monkeypatch):
    monkeypatch.setattr(worker, "spec_for", lambda name, real=worker.spec_for: real(model))
    rows = lines(RECORDS).splitlines(keepends=True)
    piped = "".join(rows).encode()

    def run(*flags):
        flags = ("-", "--keep", "kept.jsonl", *flags)
        status, out, _ = cli("audit", "-t", MODEL, *flags, stdin=piped, cwd=tmp_path)
        kept = (tmp_path / "kept.jsonl").read_text().splitlines(keepends=True)
        return status, list(map(rows.index, kept)), out.splitlines()[-1]

    assert run() == (1, [0, 1, 3, 4], "1 of 5 records has an error.")
    ignoring = ("--ignore", "nothing-trained")
    assert run(*ignoring)[:2] == (0, [0, 1, 2, 3, 4])
    status, kept, verdict = run(*ignoring, "--strict")
    assert (status, kept) == (1, [0, 1, 2, 4])
    assert verdict.endswith("a strict audit does not allow. Ignored: nothing-trained.")
    for flags, words in {
        ("--keep", "kept.jsonl"): "never overwritten",
        ("--ignore", "to-long"): "Did you mean too-long",
    }.items():
        status, _, error = cli("audit", "-t", MODEL, "kept.jsonl", *flags, cwd=tmp_path)
        assert (status, words in error) == (2, True)
    joined = b'{"prompt": "a", "completion": " b"}'
    out = cli("audit", "-t", MODEL, "-", "--json", "--no-template", stdin=joined)[1]
    assert json.loads(out)["summary"]["tokens"] == len(model.encode("a b")) + 1
    status, out, _ = cli("audit", "-t", MODEL, "-", "--json", stdin=b"")
    assert (status, list(json.loads(out)["broken"])) == (2, ["unreadable-files"])


def test_a_server_is_audited_and_its_open_reply_is_named(tmp_path):
    with LlamaServer(tmp_path) as mock:
        server = explorer.load(mock.name)
        frame = audit([chat("Yes.")], server)
        assert frame["tokens"].tolist() == [len(explorer.chat(server, chat("Yes.")).tokens)]
        assert "leaves the last reply open" in frame.attrs["summary"]["assumed"]
        mock.instead = lambda route, body: (503, {})
        with pytest.raises(ServerUnavailable):
            audit([chat("No."), chat("Maybe.")], server)


def test_a_records_other_columns_change_no_count():
    records = [{"conversations": chat("Hi")["messages"]}, {"text": "a b"}]
    records += [{"instruction": "a", "output": "b"}]
    others = [{}, {"chosen": True}, {"chosen": "model_a"}, {"chosen": 1, "rejected": 0}]
    others += [{"tokens": ["a", "b"], "tags": ["news"]}, {"tokens": [64, 65], "labels": [0, 1]}]
    others += [{"tokens": [["a"], ["b"]]}, {"completion": ["x", "y"]}]
    frame = audit([one | more for one in records for more in others], explorer.load(MODEL))
    assert frame.attrs["skipped"] == []
    counts = frame["tokens"].to_numpy().reshape(len(records), len(others))
    assert (counts == counts[:, :1]).all()
