"""`audit(trainer)` on real trainers over a one-layer model, sound and with planted mistakes."""

import copy
import random

import numpy as np
import pytest
import torch
import transformers
import trl
from datasets import Dataset

import explorer

FACTS = [
    ("Half of 18?", "Nine."),
    ("Name a long river in Africa, please.", "The Nile runs north through eleven countries."),
    ("What do bees make?", "Honey, and wax for the comb."),
    ("Which planet is red?", "Mars is, because of the rust in its dust."),
    ("Spell cat.", "C, A, T."),
]
TEXTS = [f"{question} {answer}" for question, answer in FACTS]


def turn(role, content):
    return [{"role": role, "content": content}]


CHATS = [{"messages": turn("user", q) + turn("assistant", a)} for q, a in FACTS]
CHATS += [{"messages": CHATS[0]["messages"] + CHATS[2]["messages"]}]
COMPLETIONS = [{"prompt": turn("user", q), "completion": turn("assistant", a)} for q, a in FACTS]
PAIRS = [
    {
        "prompt": one["prompt"],
        "chosen": one["completion"],
        "rejected": turn("assistant", "No idea."),
    }
    for one in COMPLETIONS
]
TEXT_PAIRS = [{"prompt": q, "chosen": f" {a}", "rejected": " No idea."} for q, a in FACTS]
VERDICTS = [one | {"label": n % 2 == 0} for n, one in enumerate(COMPLETIONS)]


@pytest.fixture(scope="module")
def smol():
    return transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="module")
def own_pad(smol):
    tok = copy.deepcopy(smol)
    tok.pad_token = "<empty_output>"
    return tok


def model_of(rows=49152, kind=transformers.LlamaForCausalLM, **more):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    return kind(transformers.LlamaConfig(vocab_size=rows, num_hidden_layers=1, **sizes, **more))


@pytest.fixture
def build(smol, tmp_path):
    """Makes a trainer of TRL's by its name, or with "plain" one of transformers."""

    def make(kind, rows, tok=smol, model=None, collator=None, **options):
        common = {"output_dir": tmp_path, "use_cpu": True, "report_to": [], "save_strategy": "no"}
        common |= {"per_device_train_batch_size": 2, "max_steps": 2, "logging_steps": 1}
        options = common | {"bf16": False, "disable_tqdm": True} | options
        given = {"model": model or model_of(), "processing_class": tok, "data_collator": collator}
        if kind == "plain":
            args = transformers.TrainingArguments(**options)
            return transformers.Trainer(args=args, train_dataset=rows, **given)
        given |= {"ref_model": model_of()} if kind in ("DPO", "KTO") else {}
        args = getattr(trl, f"{kind}Config")(gradient_checkpointing=False, **options)
        rows = Dataset.from_list(rows) if isinstance(rows, list) else rows
        return getattr(trl, f"{kind}Trainer")(args=args, train_dataset=rows, **given)

    return make


def found(trainer, *tok):
    """The codes in the report, with those that could not run in brackets."""
    report = explorer.audit(trainer, *tok).report
    return sorted([one.code for one in report] + [f"({code})" for code in report.broken])


def losses(trainer):
    trainer.train()
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def encoded(tok):
    return [dict(tok(text + tok.eos_token)) for text in TEXTS]


def causal(tok):
    return transformers.DataCollatorForLanguageModeling(tok, mlm=False)


SOUND = {
    "chats": ("SFT", CHATS, {"assistant_only_loss": True}),
    "completions": ("SFT", COMPLETIONS, {}),
    "texts": ("SFT", [{"text": text} for text in TEXTS], {"pad_to_multiple_of": 8}),
    "packed": ("SFT", CHATS, {"assistant_only_loss": True, "packing": True, "max_length": 100}),
    "flattened": ("SFT", COMPLETIONS, {"padding_free": True, "max_length": None}),
    "pairs": ("DPO", PAIRS, {}),
    "pairs of texts": ("DPO", TEXT_PAIRS, {}),
    "verdicts": ("KTO", VERDICTS, {}),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_run_has_no_finding_and_trains_as_it_would_have(build, name):
    kind, rows, options = SOUND[name]
    trainer = build(kind, rows, **options)
    frame = explorer.audit(trainer)
    assert not frame.report, frame
    assert len(frame) == len(rows)
    assert frame["row"].unique().tolist() == list(range(1, len(trainer.train_dataset) + 1))
    assert "was not seen" not in repr(frame)
    if kind == "SFT":
        batches = trainer.get_train_dataloader()
        assert frame["trained"].sum() == sum((one["labels"] != -100).sum() for one in batches)
    assert losses(trainer) == losses(build(kind, rows, **options))


def test_a_pair_stays_a_pair_and_a_label_is_read(build):
    trainer = build("DPO", PAIRS)
    frame = explorer.audit(trainer)
    for side in ("chosen", "rejected"):
        lengths = [len(row["prompt_ids"] + row[f"{side}_ids"]) for row in trainer.train_dataset]
        assert frame[side].tolist() == lengths
    layouts = explorer.audit(build("KTO", VERDICTS)).layouts
    assert layouts["records"].tolist() == [3, 2]
    reward = model_of(kind=transformers.LlamaForSequenceClassification, num_labels=1)
    assert found(build("Reward", PAIRS, model=reward)) == []


def test_ids_past_the_embedding_are_found_before_the_crash(build, smol):
    grown = copy.deepcopy(smol)
    grown.add_tokens(["Nile"])
    trainer = build("SFT", COMPLETIONS, grown, per_device_train_batch_size=5)
    frame = explorer.audit(trainer)
    assert [row for row, codes in enumerate(frame["problems"], 1) if codes] == [2]
    assert [one.code for one in frame.report] == ["id-out-of-range"]
    with pytest.raises(IndexError):
        trainer.train()

    def severities():
        return [(one.code, one.severity) for one in explorer.audit(trainer).report]

    trainer.model.resize_token_embeddings(len(grown))
    assert severities() == [("untrained-token", "warning")]
    trainer.model.get_input_embeddings().requires_grad_(False)
    assert severities() == [("untrained-token", "error")]


def test_answers_that_only_the_collator_cuts(build, smol):
    long = [one | {"chosen": turn("assistant", "It is so. " * 30)} for one in PAIRS]
    trainer = build("DPO", long, max_length=64)
    assert all("end-cut-off" in codes for codes in explorer.audit(trainer)["problems"])
    blind = explorer.audit(trainer.train_dataset, smol)
    assert blind.report.ok
    assert "The collator was not seen" in repr(blind)
    texts = [one | {"chosen": " It is so." * 30} for one in TEXT_PAIRS]
    assert found(build("DPO", texts, max_length=32)) == ["end-cut-off"]
    verdicts = [one | {"completion": long[0]["chosen"]} for one in VERDICTS]
    assert found(build("KTO", verdicts, max_length=64)) == ["end-cut-off"]
    with pytest.raises(explorer.ExplorerError, match="fills max_length"):
        explorer.audit(build("DPO", PAIRS, max_length=8))
    # The second round is lost, and the ids that are left end in no reply.
    assert found(build("SFT", CHATS[-1:], assistant_only_loss=True, max_length=44)) == [
        "end-cut-off"
    ]


def test_truncation_from_the_left_is_no_departure(build, smol):
    whole = len(explorer.chat(smol, CHATS[0]).ids)
    options = {"assistant_only_loss": True, "truncation_mode": "keep_end", "max_length": whole - 1}
    assert found(build("SFT", CHATS[:1], **options)) == []


def test_what_the_raw_columns_show(build):
    shared = [{"from": "human", "value": "Half of 18?"}, {"from": "gpt", "value": "Nine."}]
    assert "unknown-role" in found(build("SFT", [{"conversations": shared}]))
    tool = {"type": "function", "function": {"name": "halve", "description": "Halves it."}}
    with_tools = [one | {"tools": [tool], "source": "quiz"} for one in COMPLETIONS]
    frame = explorer.audit(build("SFT", with_tools))
    assert [one.code for one in frame.report] == ["content-dropped"]
    assert "Columns not read: source." in repr(frame)
    assert found(build("SFT", CHATS)) == ["prompt-trained"]


def test_a_plain_trainer(build, smol, own_pad):
    rows = encoded(smol)
    assert found(build("plain", rows, own_pad, collator=causal(own_pad))) == []
    assert found(build("plain", Dataset.from_list(rows), None, collator=causal(own_pad))) == []
    assert found(build("plain", rows, collator=causal(smol))) == ["stop-not-trained"]
    unlabelled = explorer.audit(build("plain", rows))
    assert [one.code for one in unlabelled.report] == ["nothing-trained"]
    assert "a collator that makes them" in unlabelled.report[0].fix
    flattening = transformers.DataCollatorWithFlattening()
    assert found(build("plain", rows, None, collator=flattening), "smollm2") == []
    assert explorer.load("smollm2").facts.notes == ()
    with pytest.raises(explorer.ExplorerError, match="no tokenizer"):
        explorer.audit(build("plain", rows, None))
    with pytest.raises(explorer.ExplorerError, match="collator fails"):
        explorer.audit(build("plain", rows[:4], collator=transformers.default_data_collator))


def test_no_random_state_moves_and_no_row_changes(build, own_pad):
    rows = encoded(own_pad)

    def make():
        own = random.Random(1), np.random.default_rng(1), torch.Generator().manual_seed(1)

        def collate(features):
            drawn = own[0].random() + own[1].random() + torch.rand(1, generator=own[2]).item()
            drawn += random.random() + np.random.random() + torch.rand(1).item()
            for feature in features:
                for column in feature.values():
                    del column[: int(drawn * 100) % 5]
            return causal(own_pad)(features)

        return build("plain", copy.deepcopy(rows), own_pad, collator=collate)

    def states():
        return random.getstate(), np.random.get_state()[1:][1], torch.get_rng_state().tolist()

    trainer = make()
    before, attributes = states(), dict(vars(trainer))
    explorer.audit(trainer)
    assert states() == before
    assert all(value is attributes[key] for key, value in vars(trainer).items())
    assert trainer.train_dataset == rows
    assert losses(trainer) == losses(make())


def test_a_masked_language_models_collator_keeps_its_own_generator(build):
    bert = transformers.AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")

    def make():
        torch.manual_seed(0)
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
        model = transformers.BertForMaskedLM(transformers.BertConfig(num_hidden_layers=1, **sizes))
        collator = transformers.DataCollatorForLanguageModeling(bert, mlm_probability=0.5, seed=3)
        return build("plain", [dict(bert(text)) for text in TEXTS], bert, model, collator)

    trainer = make()
    assert found(trainer) == []
    assert losses(trainer) == losses(make())


class Stream(torch.utils.data.IterableDataset):
    def __init__(self, rows):
        self.rows = rows

    def __iter__(self):
        yield from self.rows


def test_a_stream_is_read_as_far_as_training_goes_and_never_used_up(build, own_pad):
    endless = Dataset.from_list(COMPLETIONS).to_iterable_dataset().repeat(None)
    frame = explorer.audit(build("SFT", endless, max_steps=6))
    assert (len(frame), bool(frame.report)) == (12, False)
    rows, collator = encoded(own_pad), causal(own_pad)
    copied = Stream(iter(rows))
    assert len(explorer.audit(build("plain", copied, own_pad, collator=collator))) == 4
    assert list(copied) == rows
    elsewhere = iter(rows)

    class Borrowing(torch.utils.data.IterableDataset):
        def __iter__(self):
            return elsewhere

    for stream in (Stream(row for row in rows), Borrowing()):
        with pytest.raises(explorer.ExplorerError, match="only once"):
            explorer.audit(build("plain", stream, own_pad, collator=collator))
        assert list(stream) == rows
