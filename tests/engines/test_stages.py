"""Every stage that `tokenizers` offers, in seeded combinations, against the library."""

import inspect
import json
import os
import random
from functools import cache

import pytest
import tokenizers
from tokenizers import AddedToken, Regex, decoders, models, normalizers, pre_tokenizers, trainers
from tokenizers import processors as post

import explorer
from tests import references
from tests.engines.test_contract import assert_tiles

BEHAVIOURS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
SCHEMES = ["always", "first", "never"]
SPECIALS = ["[UNK]", "<s>", "</s>"]
LINES = [*references.real_code(3000).splitlines(keepends=True), *references.random_texts(10, 1)]


@cache
def charsmap():
    return references.library("t5").normalizer


def flag(chance):
    return chance.random() < 0.5


def pattern(chance):
    return chance.choice([" ", "\n", "e", Regex(r"\s+"), Regex(r"\d{1,3}"), Regex(r"\p{L}+")])


def several(chance, makers):
    simple = [name for name in makers if name != "Sequence"]
    return [makers[name](chance) for name in chance.sample(simple, chance.randint(0, 3))]


def plain(module, *names):
    return {name: lambda _, name=name: getattr(module, name)() for name in names}


NORMALIZERS = {
    **plain(normalizers, "NFC", "NFD", "NFKC", "NFKD", "Nmt", "Lowercase", "StripAccents"),
    **plain(normalizers, "ByteLevel"),
    "BertNormalizer": lambda c: normalizers.BertNormalizer(flag(c), flag(c), flag(c), flag(c)),
    "Precompiled": lambda c: charsmap(),
    "Prepend": lambda c: normalizers.Prepend(c.choice(["▁", " ", "ab"])),
    "Replace": lambda c: normalizers.Replace(pattern(c), c.choice(["▁", " ", "", "--"])),
    "Strip": lambda c: normalizers.Strip(flag(c), flag(c)),
    "Sequence": lambda c: normalizers.Sequence(several(c, NORMALIZERS)),
}
PRE_TOKENIZERS = {
    **plain(pre_tokenizers, "BertPreTokenizer", "UnicodeScripts", "Whitespace", "WhitespaceSplit"),
    "ByteLevel": lambda c: pre_tokenizers.ByteLevel(add_prefix_space=flag(c), use_regex=flag(c)),
    "CharDelimiterSplit": lambda c: pre_tokenizers.CharDelimiterSplit(c.choice(" e")),
    "Digits": lambda c: pre_tokenizers.Digits(flag(c)),
    "FixedLength": lambda c: pre_tokenizers.FixedLength(c.randint(1, 6)),
    "Metaspace": lambda c: pre_tokenizers.Metaspace(c.choice("▁_"), c.choice(SCHEMES), flag(c)),
    "Punctuation": lambda c: pre_tokenizers.Punctuation(c.choice(BEHAVIOURS)),
    "Split": lambda c: pre_tokenizers.Split(pattern(c), c.choice(BEHAVIOURS), flag(c)),
    "Sequence": lambda c: pre_tokenizers.Sequence(several(c, PRE_TOKENIZERS)),
}
DECODERS = {
    **plain(decoders, "BPEDecoder", "ByteFallback", "ByteLevel", "CTC", "Fuse", "WordPiece"),
    "Metaspace": lambda c: decoders.Metaspace("▁", c.choice(SCHEMES)),
    "Replace": lambda c: decoders.Replace(c.choice(["▁", " "]), c.choice([" ", "_"])),
    "Strip": lambda c: decoders.Strip(" ", 1, 0),
    "Sequence": lambda c: decoders.Sequence(several(c, DECODERS)),
}
PROCESSORS = {
    "BertProcessing": lambda c: post.BertProcessing(("</s>", 2), ("<s>", 1)),
    "ByteLevel": lambda c: post.ByteLevel(trim_offsets=flag(c)),
    "RobertaProcessing": lambda c: post.RobertaProcessing(("</s>", 2), ("<s>", 1)),
    "TemplateProcessing": lambda c: post.TemplateProcessing("$A </s>", None, [("</s>", 2)]),
    "Sequence": lambda c: post.Sequence([post.ByteLevel(), PROCESSORS["TemplateProcessing"](c)]),
}
TRAINING = {"vocab_size": 250, "special_tokens": SPECIALS, "show_progress": False}


def bpe(chance):
    marks = chance.choice([{}, {"continuing_subword_prefix": "##"}, {"end_of_word_suffix": "</w>"}])
    options = {name: flag(chance) for name in ("fuse_unk", "byte_fallback", "ignore_merges")}
    unknown = {"unk_token": "[UNK]"} if flag(chance) else {}
    return models.BPE(**unknown, **marks, **options), trainers.BpeTrainer(**TRAINING, **marks)


MODELS = {
    "BPE": bpe,
    "Unigram": lambda c: (models.Unigram(), trainers.UnigramTrainer(**TRAINING, unk_token="[UNK]")),
    "WordLevel": lambda c: (models.WordLevel(None, "[UNK]"), trainers.WordLevelTrainer(**TRAINING)),
    "WordPiece": lambda c: (models.WordPiece(), trainers.WordPieceTrainer(**TRAINING)),
}
STAGES = {
    "normalizer": NORMALIZERS,
    "pre_tokenizer": PRE_TOKENIZERS,
    "decoder": DECODERS,
    "post_processor": PROCESSORS,
}


def combination(seed):
    """Any sixty seeds in a row use every stage, and each pre-tokenizer with every model."""
    chance = random.Random(seed)
    model, trainer = list(MODELS.values())[seed % len(MODELS)](chance)
    library = tokenizers.Tokenizer(model)
    for stage, makers in STAGES.items():
        choices = [*makers.values(), None]
        turn = seed if stage in ("normalizer", "pre_tokenizer") else chance.randrange(999)
        if make := choices[turn % len(choices)]:
            setattr(library, stage, make(chance))
    library.train_from_iterator(LINES, trainer)
    options = {name: flag(chance) for name in ("lstrip", "rstrip", "single_word", "normalized")}
    library.add_tokens([AddedToken("[INST]", **options)])
    description = json.loads(library.to_str())
    if description["model"].get("byte_fallback"):
        ids, size = description["model"]["vocab"], library.get_vocab_size()
        ids |= {"[INST]": size - 1} | {f"<0x{byte:02X}>": size + byte for byte in range(256)}
    return json.dumps(description)


@pytest.mark.parametrize(
    ("module", "base", "covered"),
    [
        (normalizers, "Normalizer", NORMALIZERS),
        (pre_tokenizers, "PreTokenizer", PRE_TOKENIZERS),
        (models, "Model", MODELS),
        (decoders, "Decoder", DECODERS),
        (post, "PostProcessor", PROCESSORS),
    ],
)
def test_no_stage_is_left_out(module, base, covered):
    classes = dict(inspect.getmembers(module, inspect.isclass))
    offered = {name for name, kind in classes.items() if issubclass(kind, classes[base])}
    assert offered - {base} == set(covered)


@pytest.mark.parametrize("seed", range(int(os.environ.get("EXPLORER_SEEDS", "60"))))
def test_a_combination_equals_the_library(seed, tmp_path):
    (tmp_path / "tokenizer.json").write_text(description := combination(seed))
    tokenizer, library = explorer.load(tmp_path), tokenizers.Tokenizer.from_str(description)
    for text in references.random_texts(20, seed):
        result = tokenizer.tokenize(text)
        ids = library.encode(text, add_special_tokens=False).ids
        assert result.ids.tolist() == ids, text
        assert_tiles(result, text)
        assert tokenizer.decode(ids) == library.decode(ids, skip_special_tokens=False), text
        if library.post_processor:
            assert tokenizer.tokenize(text, bos_eos=True).ids.tolist() == library.encode(text).ids
        explanation = explorer.explain(tokenizer, text)
        if explanation.unknowable is None:
            assert [id_ for word in explanation.words for id_ in word.ids] == ids, text
