"""One real tokenizer of each family, with its library's own encoder beside it."""

import io
import json
import tempfile
from functools import cache, partial
from pathlib import Path

import pytest
import sentencepiece
import tiktoken
import tokenizers
from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, decoders, models, normalizers, pre_tokenizers, trainers

import explorer
from tests import references
from tests.engines import ggufs
from tests.model_cases import model_folder
from tests.references import DATA


def trained(model, trainer, **stages):
    library = tokenizers.Tokenizer(model)
    for stage, value in stages.items():
        setattr(library, stage, value)
    library.train_from_iterator(references.real_code(30_000).splitlines(keepends=True), trainer)
    return library


def bpe_trainer(**options):
    return trainers.BpeTrainer(vocab_size=500, show_progress=False, **options)


def byte_fallback(**stages):
    """In the manner of Llama 2."""
    library = trained(
        models.BPE(unk_token="<unk>", byte_fallback=True, fuse_unk=True),
        bpe_trainer(special_tokens=["<unk>", "<s>", "</s>"]),
        decoder=decoders.Sequence(
            [
                decoders.Replace("▁", " "),
                decoders.ByteFallback(),
                decoders.Fuse(),
                decoders.Strip(" ", 1),
            ]
        ),
        **stages,
    )
    description = json.loads(library.to_str())
    vocabulary = description["model"]["vocab"]
    vocabulary |= {f"<0x{byte:02X}>": len(vocabulary) + byte for byte in range(256)}
    return tokenizers.Tokenizer.from_str(json.dumps(description))


def byte_level(alphabet, prefix_space, **stages):
    library = trained(
        models.BPE(),
        bpe_trainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet() if alphabet else []),
        pre_tokenizer=pre_tokenizers.ByteLevel(add_prefix_space=prefix_space),
        decoder=decoders.ByteLevel(),
        **stages,
    )
    library.add_special_tokens([AddedToken("<mask>", lstrip=True, rstrip=True), "<s>"])
    library.add_tokens(["[INST]"])
    return library


def sentencepiece_bpe():
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(references.real_code(30_000).splitlines()),
        model_writer=model,
        model_type="bpe",
        vocab_size=400,
        user_defined_symbols=["<mask>"],
        minloglevel=2,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


LIVE = {
    "bpe-fallback-prepend": lambda: byte_fallback(
        normalizer=normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    ),
    "bpe-fallback-metaspace": lambda: byte_fallback(
        pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    ),
    "byte-level-nfc": lambda: byte_level(True, False, normalizer=normalizers.NFC()),
    "byte-level-prefix-space": lambda: byte_level(True, True),
    "byte-level-no-alphabet": lambda: byte_level(False, True),
    "bpe-end-of-word": lambda: trained(
        models.BPE(end_of_word_suffix="</w>"),
        bpe_trainer(end_of_word_suffix="</w>"),
        pre_tokenizer=pre_tokenizers.Whitespace(),
        normalizer=normalizers.NFKC(),
        decoder=decoders.BPEDecoder(),
    ),
    "word-level": lambda: trained(
        models.WordLevel(unk_token="[UNK]"),
        trainers.WordLevelTrainer(special_tokens=["[UNK]"], show_progress=False),
        pre_tokenizer=pre_tokenizers.Whitespace(),
    ),
    "sentencepiece-unigram": lambda: sentencepiece.SentencePieceProcessor(
        model_file=hf_hub_download(references.REPOS["t5"], "spiece.model")
    ),
    "sentencepiece-bpe-nfkc": sentencepiece_bpe,
    "ranks-that-skip": lambda: tiktoken.Encoding(
        "skips",
        pat_str=r"\d{3}| ?[a-z]+",
        mergeable_ranks=references.library("gpt2")._mergeable_ranks,
        special_tokens={"<s>": 50256},
    ),
}
STOCK = [*references.REPOS, "gpt2", "cl100k_base", "o200k_base", "mistral-v3"]
SYMBOLS = [f"symbol-bpe-{granularity}" for granularity in ("byte", "char", "word")]
TRACEABLE = [*STOCK, *LIVE, *SYMBOLS, "transformers"]
GGUFS = [pytest.param(name, marks=ggufs.needs_llama_cpp) for name in ggufs.KINDS]
NAMES = [*TRACEABLE, *GGUFS]
LOSSLESS = ["gpt2", "cl100k_base", "o200k_base", *SYMBOLS]


@cache
def subject(name):
    """The explorer's tokenizer, and the reference encoder."""
    if name in ggufs.KINDS:
        with tempfile.TemporaryDirectory() as folder:
            path = ggufs.write(Path(folder, "model.gguf"), name)
            return explorer.load(path), ggufs.encoder(path)
    if name == "transformers":
        from transformers import AutoTokenizer

        with tempfile.TemporaryDirectory() as parent:
            folder = model_folder("spm-with-added-tokens-json", Path(parent))
            real = AutoTokenizer.from_pretrained(folder)
            return explorer.load(folder), partial(real.encode, add_special_tokens=False)
    if name in SYMBOLS:
        folder = DATA / "golden" / name
        return explorer.load(folder), lambda text: references.symbol_ids(folder, text)
    library = LIVE[name]() if name in LIVE else references.library(name)
    return explorer.load(library if name in LIVE else name), references.encoder_of(library)
