"""Sixteen faults that people reported in public, rebuilt."""

import json

from tokenizers import AddedToken, normalizers, pre_tokenizers

from tests import references
from tests.references import DATA

CASES = json.loads((DATA / "cases" / "cases.json").read_text("utf-8"))


def source_of(number, folder):
    """The name or path of the case's tokenizer, changed as the case says."""
    name = CASES[number]["tokenizer"]
    if name.startswith("./"):
        return str(DATA / "cases" / name)
    if number not in (5, 9, 13):
        return name
    library = references.hub_tokenizer(name)
    if number == 5:
        steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        library.normalizer = normalizers.Sequence(steps)
        library.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
        library.add_special_tokens([AddedToken("[TURN]", normalized=True, special=True)])
    elif number == 9:
        library.enable_truncation(5)
        library.enable_padding(length=5)
    else:
        library.decoder = None
    library.save(str(folder / "tokenizer.json"))
    return str(folder / "tokenizer.json")
