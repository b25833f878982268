"""Small tokenizers of each library, so that extending and saving them is quick."""

import io
from functools import cache

import sentencepiece
import tiktoken

import explorer
from explorer.loading import catalogue
from explorer.loading.recipes.apply import applied
from explorer.loading.recipes.recipe import Recipe
from tests import references


def cooked(base, *lines):
    text = "\n".join(["version = 1", 'base = "any"', *lines])
    engine = applied(Recipe.parse("r.toml", text), explorer.load(base).engine)
    return explorer.Tokenizer("recipe", engine)


def encoding(pattern="cl100k", more=()):
    """The first of cl100k_base's ranks, then a gap, then a special token."""
    table = explorer.load("cl100k_base").engine.table
    ranks = {token: rank for token, rank in table.ranks.items() if rank < 2000}
    ranks |= {token: 2000 + place for place, token in enumerate(more)}
    pattern = catalogue.patterns().get(pattern, pattern)
    specials = {"<|endoftext|>": 2010}
    return tiktoken.Encoding(
        "small", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials
    )


@cache
def pieces(model_type):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(references.real_code(30_000).split("\n")),
        model_writer=model,
        vocab_size=600,
        model_type=model_type,
        byte_fallback=True,
        normalization_rule_name="identity",
        user_defined_symbols=["<ref>"],
        minloglevel=2,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
