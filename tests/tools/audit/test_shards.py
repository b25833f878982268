import gzip
import json
import random
import zipfile
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
import tiktoken

import explorer
from explorer import ExplorerError
from explorer.checks.shard import documents as scanning
from explorer.corpus import files
from explorer.tools.audit import shards as auditing
from tests.tools.audit.shard_files import FORMATS, INDEXED, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TEXTS = [file.open().read().decode() for file in files.samples()]
FIM = "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"
# Each tokenizer's separator, and its prefix, suffix and middle markers.
MARKERS = {
    "gpt2": ("<|endoftext|>",),
    "smollm2": ("<|endoftext|>",),
    "cl100k_base": ("<|endoftext|>", *FIM),
    "demo-fim-bpe": ("<|endoftext|>", *FIM),
    "mistral-v3": ("</s>", "[PREFIX]", "[SUFFIX]", "[MIDDLE]"),
}
# Capitals are markers, and the rest is the prefix, suffix and middle. "pm" is encoded in two.
ORDERS = ("PpSsMm", "PSsMpm", "SsPpMm", "SsPMpm")
SEEDS = 25
load = cache(explorer.load)


def documents_of(name, chance, count=30, orders=ORDERS, leads=False, longest=1500):
    """Stretches of the samples. Half are filled in the middle, cut at any two characters."""
    tok = load(name)
    separator, *fim = (tok.facts.specials[marker] for marker in MARKERS[name])
    made = []
    for _ in range(count):
        text = chance.choice(TEXTS)
        start = chance.randrange(len(text) // 2)
        text = text[start : start + chance.randint(1, longest)]
        ids = tok.encode(text, "text")
        if fim and chance.random() < 0.5:
            a, b = sorted(chance.randint(0, len(text)) for _ in "ab")
            parts = {"p": text[:a], "m": text[a:b], "s": text[b:]}
            parts = {key: tok.encode(part, "text") for key, part in parts.items()}
            parts |= {key: [id_] for key, id_ in zip("PSM", fim, strict=True)}
            ids = [id_ for key in chance.choice(orders) for id_ in parts[key]]
        made.append([separator, *ids] if leads else [*ids, separator])
    return made


def dtype_for(name):
    return "uint16" if load(name).vocab_size <= 2**16 else "uint32"


def codes(data, name, **options):
    return {found.code for found in explorer.audit(data, load(name), **options).report}


def flat(documents, dtype=np.int64):
    return np.concatenate(documents).astype(dtype)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_sound_shards_pass_a_strict_audit(seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(scanning, "PART", chance.choice([1000, 1 << 19]))
    name, format_ = list(MARKERS)[seed % 5], FORMATS[seed // 5 % 5]
    longest = chance.choice([40, 1500])
    made = documents_of(name, chance, 40, leads=chance.random() < 0.5, longest=longest)
    ids, dtype = flat(made), chance.choice([dtype_for(name), "uint32"])
    cuts = [0, len(ids)]
    if format_ not in INDEXED and seed % 3:  # One stream, cut anywhere.
        cuts[1:1] = [
            chance.randrange(len(ids) // 4, len(ids) // 2),
            len(ids) - chance.randint(5, 30),
        ]
    for number, (start, end) in enumerate(pairwise(cuts)):
        write(tmp_path, format_, [ids[start:end]] if cuts[2:] else made, dtype, f"part{number}")
    frame = explorer.audit(tmp_path, load(name), strict=True)
    assert frame.report.ok, frame
    summary = frame.attrs["summary"]
    assert {shard["dtype"].lstrip("u") for shard in summary["shards"]} == {dtype.lstrip("u")}
    assert summary["tokens"] == len(ids)
    assert summary["unused"] == summary["vocabulary"] - len(set(ids))
    if not cuts[2:]:
        assert frame["tokens"].tolist() == list(map(len, made))
        assert frame.layouts["records"].sum() == len(made)


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_each_fault_is_found_in_any_format(seed, tmp_path):
    chance, format_ = random.Random(seed), FORMATS[seed % 5]
    name = ("cl100k_base", "demo-fim-bpe", "mistral-v3")[seed % 3]
    tok, made = load(name), documents_of(name, chance)
    separator, prefix, suffix, middle = (tok.facts.specials[marker] for marker in MARKERS[name])

    def audited(documents, dtype=dtype_for(name)):  # noqa: B008
        return explorer.audit(write(tmp_path, format_, documents, dtype), tok)

    def rows(documents, code):
        frame = audited(documents)
        assert [found.code for found in frame.report] == [code], frame
        return [row - 1 for row, found in zip(frame["row"], frame["problems"]) if code in found]  # noqa: B905

    at = chance.choice([n for n in range(1, len(made) - 1) if prefix in made[n]])

    def with_one(ids):
        return [*made[:at], ids, *made[at + 1 :]]

    lost = chance.choice([prefix, suffix] + [middle] * (name != "mistral-v3"))
    assert rows(with_one([n for n in made[at] if n != lost]), "marker-order") == [at]
    swapped = [{suffix: middle, middle: suffix}.get(n, n) for n in made[at]]
    assert rows(with_one(swapped), "marker-order") == [at]
    assert rows(with_one([tok.vocab_size + 5, *made[at]]), "id-out-of-range") == [at]
    spelled = tok.encode("{}a = {}\n{}1".format(*MARKERS[name][1:]), "text")
    assert rows(with_one([*spelled, separator]), "special-in-content") == [at]
    assert rows(with_one([*made[at][:-1], *made[at]]), "no-separator") == [at]
    plain = [ids for ids in made if prefix not in ids]
    assert rows([ids[:-1] for ids in plain], "no-separator")
    as_text = [ids[:-1] + tok.encode(MARKERS[name][0], "text") for ids in plain]
    assert {"no-separator", "special-in-content"} <= {f.code for f in audited(as_text).report}
    other = chance.choice([one for one in MARKERS if one != name])
    foreign = audited(documents_of(other, chance), "uint32")
    assert "wrong-tokenizer" in {found.code for found in foreign.report}, (other, foreign)


def test_the_figures_are_exact_and_the_layouts_show_the_markers():
    tok = load("demo-fim-bpe")
    texts = ["é = 1\n", "{}a{}b{}c".format(*FIM), "", "x"]
    ids = tok.encode("".join(f"{text}<|endoftext|>" for text in texts), "parse")
    frame = explorer.audit(ids + [0] * 50, tok, max_length=7)
    summary = frame.attrs["summary"]
    assert list(frame.layouts["layout"]) == [
        "…<|endoftext|>",
        "<|fim_prefix|>…<|fim_suffix|>…<|fim_middle|>…<|endoftext|>",
        "<|endoftext|>",
        "…<|endoftext|>×n",
    ]
    assert (summary["bytes"], summary["text_tokens"]) == (11, len(ids) - 7)
    assert (summary["fill_in_the_middle_share"], summary["sampled_share"]) == (0.25, 1)
    assert frame["start"].tolist() == [0, *frame["tokens"].cumsum()[:-1]]
    assert frame.report.verdict() == "No problem in 4 documents."


def test_a_repository_is_named_before_its_files():
    def found(text):
        whole = f"a<|endoftext|>{text}<|endoftext|>b<|endoftext|>"
        return codes(load("smollm2").encode(whole, "parse"), "smollm2")

    assert not found("<repo_name>r<file_sep>a.py\n1<file_sep>b.py\n2")
    assert not found("<file_sep>1<file_sep>2") | found("<reponame>r<filename>f<gh_stars>1\nx")
    assert found("<file_sep>a<repo_name>r<file_sep>b") == found("<repo_name>r") == {"marker-order"}


def test_code_that_mentions_a_marker_is_sound():
    tok, made = load("gpt2"), documents_of("gpt2", random.Random(0))
    mention = 'EOT = "<|endoftext|>"  # not <|fim_prefix|>\n<p><s>old</s></p>\n' * 4
    mention += "<|endoftext|>A sample\n" * 3
    frame = explorer.audit(flat([*made, [*tok.encode(mention, "text"), 50256]]), tok, strict=True)
    assert frame.report.ok
    assert "The name of a marker in 1 document is taken as part of the text." in repr(frame)
    joined = tok.encode("x = 1\n<|endoftext|>" * 9, "text")
    assert codes(flat([*made, joined]), "gpt2") == {"special-in-content"}


def test_wrapped_ids_and_a_foreign_separator_are_named(tmp_path):
    made = documents_of("cl100k_base", random.Random(0))
    frame = explorer.audit(write(tmp_path, "nanogpt", made, "uint16"), load("cl100k_base"))
    assert (frame.report[0].code, frame.report.status()) == ("ids-overflow", 1)
    assert "The separator 100257 became 34721." in frame.report[0].message
    assert "50256 became -15280" in repr(explorer.audit(flat([[11, 50256]], np.int16), "gpt2"))
    ids = flat([[*ids[:-1], 50256] for ids in made])
    assert "50256, which is GPT-2's separator" in repr(explorer.audit(ids, load("cl100k_base")))


def test_one_short_shard_with_no_separator_is_found_among_others(tmp_path):
    made = documents_of("gpt2", random.Random(0))
    write(tmp_path, "nanogpt", made, "uint16")
    write(tmp_path, "nanogpt", [made[0][:-1]], "uint16", "val")
    assert codes(tmp_path, "gpt2") == {"no-separator"}


def test_an_unfilled_tail_of_zeros_is_found():
    made = documents_of("gpt2", random.Random(0))
    assert codes(flat([*made, [0] * 300]), "gpt2") == {"wrong-tokenizer"}


def test_a_document_may_be_truncated_inside_a_character():
    ids = load("gpt2").encode("Hello there, 日本語🦊")
    assert not codes([50256, *ids[:-1], 50256, *ids[:5], 50256, *ids], "gpt2")


def test_a_window_may_start_inside_a_long_number():
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"12": 256, b"56": 257}
    threes = tiktoken.Encoding("x", pat_str=r"\d{1,3}", mergeable_ranks=ranks, special_tokens={})
    assert not explorer.audit(threes.encode("0123456789" * 900), threes).report


def test_a_tokenizer_with_no_markers_needs_no_separator():
    ids = list(b'EOT = "<|endoftext|>"\n')
    assert not codes(ids, "bytes")
    assert explorer.audit(np.array(ids, np.uint16), load("chars")).report.ok


def test_a_class_that_lists_no_vocabulary_passes_with_characters_cut():
    class Bytes:
        vocab_size = 256

        def encode(self, text):
            return list(text.encode())

        def decode(self, ids):
            return bytes(ids).decode(errors="replace")

    assert not explorer.audit(list("".join(TEXTS[-8:]).encode()), Bytes()).report
    Bytes.vocab_size, Bytes.vocab = None, [bytes([byte]) for byte in range(256)]
    assert [one.code for one in explorer.audit([97] * 99 + [256], Bytes()).report] == [
        "id-out-of-range"
    ]


def test_a_sample_states_its_share_and_all_finds_the_rest(monkeypatch):
    monkeypatch.setattr(auditing, "SAMPLE_WINDOWS", 8)
    made = [[*load("gpt2").encode("Hello there, my friend. " * 20), 50256]] * 200
    made[12] = [*load("smollm2").encode(TEXTS[0])[:120], 50256]
    frame = explorer.audit(flat(made), load("gpt2"))
    assert frame.report.ok
    assert "an even sample of 34% of them was encoded again" in repr(frame)
    assert frame.report.passed["wrong-tokenizer"] == "No document in the sample has it."
    frame = explorer.audit(flat(made), load("gpt2"), all_text=True)
    assert [(one.code, one.examples[0].row) for one in frame.report] == [("wrong-tokenizer", 13)]


@pytest.mark.parametrize("format_", FORMATS[1:])
def test_a_file_that_is_cut_short_is_audited_and_fails(format_, tmp_path):
    path = write(tmp_path, format_, documents_of("demo-fim-bpe", random.Random(0)), "uint16")
    path.write_bytes(path.read_bytes()[:-1001])
    report = explorer.audit(path, load("demo-fim-bpe")).report
    assert (list(report), report.status()) == ([], 2)
    assert "is shorter than its" in report.broken["unreadable-files"]


def test_a_shard_among_records_is_not_passed_unread(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "Hello"}')
    np.save(tmp_path / "vectors.npy", np.zeros(3))
    assert explorer.audit(tmp_path, "gpt2").report.ok
    write(tmp_path, "nanogpt", [[15496, 50256] * 9], "uint16")
    report = explorer.audit(tmp_path, "gpt2").report
    assert report.status() == 2 and "it is a token shard" in str(report)


def test_bad_input_names_its_cause(tmp_path):
    tok, path = load("gpt2"), write(tmp_path, "llm.c", [[15496, 50256]], "uint16")
    np.save(tmp_path / "floats.npy", np.zeros(3))
    (tmp_path / "empty.bin").touch()
    (tmp_path / "a.bin.gz").write_bytes(gzip.compress(path.read_bytes()))
    (tmp_path / "a.jsonl").write_text('{"text": "a"}')
    tiny = write(tmp_path, "nanogpt", [[15496, 0]], "uint16", "tiny")
    wide = write(tmp_path, "nanogpt", [[15496] * 99], "uint32", "wide")
    broken = write(tmp_path, "megatron", [[15496, 50256]], "uint16", "broken")
    broken.with_suffix(".idx").write_bytes(b"MMIDIDX\0\0")
    for data, options, message in [
        (tiny, {}, "too few ids to tell: give its dtype"),
        (path, {"dtype": np.uint32}, "header says uint16, not uint32"),
        (wide, {"dtype": "uint16"}, "it must be uint32"),
        (path, {"dtype": "float16"}, "Choose from uint8, uint16"),
        (path, {"template": "x"}, "for records, not token shards"),
        (path, {"ignore": "too-long"}, "No check here has the code"),
        ([path, tmp_path / "typo.bin"], {}, "does not exist"),
        ([path, files.SAMPLES / "code" / "backup.sh"], {}, "backup.sh is not a shard"),
        ([path, tmp_path / "a.jsonl"], {}, "in separate runs"),
        (tmp_path / "a.jsonl", {"dtype": "uint16"}, "are for token shards"),
        (tmp_path / "floats.npy", {}, "it holds float64"),
        (tmp_path / "empty.bin", {}, "it is empty"),
        (tmp_path / "a.bin.gz", {}, "decompress it first"),
        (broken, {}, "index is damaged"),
        ([1, [2]], {}, "one flat list"),
        (np.zeros(3), {}, "not of ids"),
    ]:
        with pytest.raises(ExplorerError, match=message):
            explorer.audit(data, tok, **options)
    assert codes(tiny, "gpt2", dtype="uint16") == {"no-separator"}
    assert "id-out-of-range" in codes(np.array([-100, 50256]), "gpt2")


def test_from_a_folder_of_code_to_a_checked_shard(cli, tmp_path):
    (tmp_path / ".gitignore").write_text("*.bin\n")
    (tmp_path / "tokenizer.json").write_text("{}")
    shard, tok = tmp_path / "train.bin", ("-t", "gpt2")
    (tmp_path / "cache").mkdir()
    for number in range(9):
        (tmp_path / "cache" / f"{number}.pyc").write_bytes(b"\xa7\r\r\n\0\0\0\0\1\2" * 9)
    status, out, err = cli("shard", *tok, files.SAMPLES / "code", tmp_path / "cache", "-o", shard)
    assert err.endswith("3.pyc and 5 more: binary\n")
    assert (status, "in 12 documents, as uint16" in out) == (0, True)
    assert "add --force" in cli("shard", *tok, files.SAMPLES, "-o", shard)[2]
    status, out, _ = cli("audit", *tok, tmp_path, "--strict", "--all")
    assert (status, out.splitlines()[-1]) == (0, "No problem in 12 documents.")
    assert "The ids are uint16, taken from its values" in out
    with zipfile.ZipFile(tmp_path / "shards.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(shard, "train.bin")
    second = json.loads(cli("audit", *tok, tmp_path / "shards.zip", "--json")[1])["records"][1]
    window = "--at", second["start"], "--length", second["tokens"]
    text = (files.SAMPLES / "code" / "backup.sh").read_text()
    assert cli("decode", *tok, shard, *window)[:2] == (0, f"{text}<|endoftext|>\n")
    assert cli("decode", *tok, shard, "--at", "-1")[1] == "<|endoftext|>\n"
    assert "Give a whole number, from" in cli("decode", *tok, shard, "--at", "99999")[2]
    (tmp_path / "old.txt").write_text("café", "latin-1")
    status, out, error = cli("shard", *tok, tmp_path, "-o", shard, "--force")
    assert (status, "Incomplete" in out, "old.txt: not UTF-8" in error) == (2, True, True)
