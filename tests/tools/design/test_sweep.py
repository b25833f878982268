import json
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import pre_tokenizers, trainers

import explorer
from explorer import worker
from explorer.tools.design import sweep, train, training_text
from explorer.tools.design.training_text import TrainingText
from tests import references

PARTS = ["a", "b", "aa", "ab", " ", "    ", "\t", "\n", "\r\n", "é", "12", "345", "<s>", "=", "'s"]
TEXTS = st.lists(st.lists(st.sampled_from(PARTS), min_size=1).map("".join), min_size=1, max_size=4)


@pytest.fixture(autouse=True, scope="module")
def without_workers():
    run = worker.run

    def here(task, function, *args, **options):
        is_training = task is worker.Task.TRAIN
        return function(*args) if is_training else run(task, function, *args, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(worker, "run", here)
        yield


@pytest.fixture
def repo(tmp_path):
    code = references.real_code(60_000)
    for number in range(20):
        (tmp_path / f"{number}.py").write_bytes(code[number * 2000 :][: 2000 + number].encode())
    return tmp_path


def trained_alone(texts, options, size):
    library = train._untrained(options)
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=2,
        special_tokens=options.specials,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    parts = [part for text in texts for part in (text.split("<s>") if options.specials else [text])]
    library.train_from_iterator(parts, trainer)
    return library


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seen=TEXTS,
    held_out=TEXTS,
    repeats=st.sampled_from([1, 2, 5, 10]),
    sizes=st.lists(st.integers(258, 275) | st.just(5000), min_size=1, max_size=3),
    pattern=st.sampled_from([*train.PATTERNS, r"\S+|\s+"]),
    digits=st.sampled_from([None, "single", "pairs", "right"]),
    indentation=st.sampled_from([None, "whole", "fours"]),
    specials=st.sampled_from([[], ["<s>"]]),
)
def test_the_figures_are_those_of_separate_trainings(seen, held_out, repeats, sizes, **choices):
    seen, planned = seen * repeats, sweep.plan(sizes, choices.pop("pattern"), **choices)
    done = sweep.sweep(TrainingText(seen, held_out, [], ""), planned, [])
    (options,) = planned.designs.values()
    alone = [trained_alone(seen, options, size) for size in sizes]
    by_size = {library.get_vocab_size(): library for library in alone}
    assert [point.size for point in done.points] == sorted(by_size)
    assert len(done.notes) == 1 + (max(by_size) < max(sizes))
    for point in done.points:
        library = by_size[point.size]
        assert done.tokenizer_json(point) == library.to_str()
        uses = Counter(id_ for text in seen for id_ in library.encode(text).ids)
        learned = [uses[id_] for id_ in range(256 + len(options.specials), point.size)]
        assert point.tokens == sum(len(library.encode(text).ids) for text in held_out)
        assert (point.rare, point.unused) == (sum(n < 10 for n in learned), learned.count(0))


@pytest.mark.parametrize("pattern", train.PATTERNS)
def test_a_huge_text_is_cut_only_between_words(pattern, monkeypatch):
    small = re.compile(training_text.PART.pattern.replace("400000", "900"), re.S)
    monkeypatch.setattr(training_text, "PART", small)
    text = "if a1:\r\n    b = 12\r\n\n\tc\n /d é\n\n" * 200
    split = train._untrained(train.settings(300, pattern, [], "right", "whole")).pre_tokenizer
    parts = list(training_text.in_parts([text]))
    assert len(parts) > 5
    words = [word for part in parts for word, _ in split.pre_tokenize_str(part)]
    assert words == [word for word, _ in split.pre_tokenize_str(text)]


def test_a_row_is_what_train_and_count_give(repo):
    held_out = [repo / "3.py", repo / "4.py"]
    frame = explorer.sweep(
        repo, [500, 300], digits=[None, "Pairs", "pairs"], held_out=held_out, tokenizers="gpt2"
    )
    assert list(frame.digits) == [None, None, "pairs", "pairs"]
    assert list(frame["size"]) == [300, 500] * 2
    made = explorer.train(repo, 500, digits="pairs", held_out=held_out)
    counts = explorer.count(held_out, [made, "gpt2"]).groupby("tokenizer")[["tokens", "bytes"]]
    assert list(frame.iloc[-1][["tokens", "bytes"]]) == list(counts.sum().loc["trained-500"])
    assert made.report.curve[500] == frame.bytes_per_token.iloc[-1]
    assert frame.attrs["ready_made"][0]["tokens"] == counts.sum().tokens["gpt2"]
    assert "the other 18 documents" in frame.attrs["notes"][0]


def test_a_tenth_of_the_files_is_held_out_whole_and_with_its_copies(repo):
    texts = {path.read_bytes().decode() for path in repo.iterdir()}
    for path in list(repo.iterdir()):
        path.with_suffix(".copy").write_bytes(path.read_bytes())
    text = TrainingText.of_paths(repo, None, (), (), training_text.Reader(), whole=True)
    assert (len(text.held_out), len(text.seen)) == (2, 36)
    assert {*text.held_out, *text.seen} == texts


def test_records_are_documents_and_one_file_is_cut(repo):
    rows = [json.dumps({"text": path.read_text("utf-8")}) for path in repo.iterdir()]
    (repo / "rows.jsonl").write_text("\n".join(rows))
    assert "Measured on 2 documents" in explorer.sweep(repo / "rows.jsonl", 300).attrs["notes"][0]
    (repo / "one.txt").write_bytes(b"a line\n" * 1000)
    frame = explorer.sweep(repo / "one.txt", 262)
    assert (frame.bytes[0], "only one file" in frame.attrs["notes"][0]) == (700, True)


def test_one_failure_leaves_the_rest(repo):
    with pytest.warns(UserWarning, match="not a regular expression|stops at|left out") as warned:
        frame = explorer.sweep(repo, [300, 50_000], ["(", "gpt2"], tokenizers=repo)
    assert [warning.category for warning in warned].count(UserWarning) == 3
    assert list(frame.pattern) == ["gpt2", "gpt2"]


@pytest.mark.parametrize(
    ("choices", "words"),
    [
        ({"sizes": []}, "at least one size"),
        ({"sizes": [300, 100]}, "from 262 to"),
        ({"digits": ["twos"]}, '"pairs"'),
        ({"patterns": [f"a{{{n}}}" for n in range(61)]}, "limit of 60 designs"),
        ({"held_out": "."}, "held out too"),
        ({"held_out": []}, "no text to hold out"),
        ({"include": "0.py"}, "too short to hold any out"),
    ],
)
def test_bad_sweeps(choices, words, repo, monkeypatch):
    monkeypatch.chdir(repo)
    with pytest.raises(explorer.ExplorerError, match=words):
        explorer.sweep(".", **choices)


def test_sizes_as_people_type_them():
    assert sweep.sizes_in("300,500, 2,000;16_000 100,000") == [300, 500, 2000, 16_000, 100_000]
    with pytest.raises(explorer.ExplorerError, match="'8k' is not a size"):
        sweep.sizes_in("8k")


def test_the_command_prints_and_plots_the_same_points(cli, repo, tmp_path_factory):
    plot = tmp_path_factory.mktemp("plot") / "sweep.html"
    flags = [repo, "--size", 300, 400, "--size", 500, "--digits", "none", "--digits", "single"]
    rows = json.loads(cli("sweep", *flags, "--json")[1])["rows"]
    status, out, _ = cli("sweep", *flags, "-t", "bert", "--width", 1000, "--plot", plot)
    assert (status, len(rows)) == (0, 6)
    assert re.search(rf"cl100k pattern, digits single +500 +{rows[-1]['tokens']:,} .* 0\.50M", out)
    assert "bert (loses text)" in out
    assert all(repr(row["bytes_per_token"]) in plot.read_text("utf-8") for row in rows)
