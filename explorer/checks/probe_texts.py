"""Texts that are likely to tell two tokenizers apart, and a quick search among them."""

import random
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import product

from explorer.checks.registry import skipping_refusal
from explorer.engines.tokenizer import SpecialsMode, Tokenizer
from explorer.engines.vocabulary import Vocabulary
from explorer.runtime import progress

# One of each kind of text that a normalizer or a split pattern treats in its own way.
ATOMS = [
    *("the", "The", "THE", "x", "1", "2024", " ", "  ", "\t", "\n", "\r\n"),
    *(".", "(", "_", "/", "'s", "'S", "é", "猫", "🙂"),
]
RARER_ATOMS = ["\r", "\0", "\xa0", "\u3000", "\ufeff", "\u0301", "’s", "'ll", "▁", "##", "٣"]
PHRASES = [
    *("x =  1\n    2", "Don't STOP, it's I'LL we've", "a . b ' c n't"),
    "parseHTTPResponse snake_case kebab-case",
    *("x = f(1, 2.50); // 1,000,000", "if a:\n    b\n\n\tc\r\n", '<a href="https://a.b/c?d=1">'),
    *("Straße İstanbul ΟΔΟΣ ǅ", "café Ångström tiếng Việt", "ﬁ ½ ² Ａｂ１ ｶﾞ ™ …"),
    *("Привет, мир", "你好，世界。", "こんにちはカタカナ", "안녕하세요 세계", "مرحبا بالعالم ١٢٣"),
    *("שָׁלוֹם עולם", "नमस्ते दुनिया १२३", "สวัสดีชาวโลก", "👩\u200d👧 👍🏽 🇫🇷 ❤\ufe0f"),
]
SURROUNDINGS = ["a{0}b", "a {0} b", "a  {0}  b", "\n{0}\n\n", "{0}{0}", "{0} {0}", "1{0}."]
# Long enough to pass any length at which a tokenizer changes its behaviour.
LENGTHS = [*range(1, 18), 24, 31, 32, 33, 64, 101, 128, 257, 1025]


@cache
def short_texts() -> list[str]:
    """Texts to try alone, since the start and the end of a text have rules of their own."""
    atoms = ATOMS + RARER_ATOMS
    forms = [unicodedata.normalize(form, text) for text in PHRASES for form in ("NFC", "NFD")]
    edges = [a + b for atom in atoms for x in ("x", " ", "\n") for a, b in ((atom, x), (x, atom))]
    runs = [f"x{blank * length}" for blank in " \n" for length in LENGTHS]
    return list(dict.fromkeys([*forms, *atoms, "", *edges, *runs]))


@cache
def generated() -> list[str]:
    digits = "1234567890" * 103
    texts = [before + digits[:n] for n in LENGTHS for before in ("", " ", "x", "x=", "-", "0.")]
    for unit, length in product(
        [" ", "\t", "\n", "\r\n", " \n", "a", "A", "0", "=", "猫"], LENGTHS
    ):
        texts += [f"x{unit * length}y", f":\n{unit * length}1"]
    return [*texts, *pairs(), *map("".join, product(ATOMS, repeat=3))]


def pairs() -> list[str]:
    return list(map("".join, product(ATOMS + RARER_ATOMS, repeat=2)))


def token_sample(vocabulary: Vocabulary) -> list[str]:
    """About 2,000 tokens from all over the vocabulary, run together twenty at a time."""
    spellings = list(vocabulary.ordinary().values())
    sample = spellings[:: len(spellings) // 2000 + 1]
    runs = (b"".join(sample[at : at + 20]) for at in range(0, len(sample), 20))
    return [run.decode(errors="ignore") for run in runs]


@cache
def characters() -> list[str]:
    """Every character, but only a sample of the ideographs, syllables and unassigned ones."""
    found = []
    for point in (*range(0x20000), *range(0x20000, 0x110000, 0x400), *range(0xE0000, 0xE0200)):
        category = unicodedata.category(chr(point))
        uniform = category in ("Cn", "Co", "Lo") and point >= 0x3400
        changeable = category == "Lo" and bool(unicodedata.decomposition(chr(point)))
        if category != "Cs" and (not uniform or changeable or point % 61 == 0):
            found.append(chr(point))
    return found


def surrounded(names: Iterable[str]) -> list[str]:
    return [
        text
        for name in names
        for text in (*(around.format(name) for around in SURROUNDINGS), name.swapcase())
    ]


def token_texts(vocabulary: Vocabulary) -> tuple[dict[int, str], dict[int, bytes]]:
    """By id: each ordinary token's text, and the bytes of those that hold part of a character."""
    whole, partial = {}, {}
    for id_, spelling in vocabulary.ordinary().items():
        try:
            whole[id_] = spelling.decode()
        except UnicodeDecodeError:
            if len(spelling) > 1:
                partial[id_] = spelling
    return whole, partial


def lengthened(text: str) -> str:
    """The text plus a rare character of the same class, which the split keeps in the same word.

    Some BPEs look a whole word up first. Only a longer word makes them use their merges.
    """
    last = text[-1:]
    return text + ("ǂ" if last.isalpha() else "\v" if last.isspace() else "¦")


def completed(data: bytes, tries: int) -> Iterator[str]:
    """Texts that hold these bytes, which may start or end inside a character."""
    chance = random.Random(data)
    inside = len(data) - len(data.lstrip(bytes(range(0x80, 0xC0))))
    leads = {2: range(0xC2, 0xE0), 3: range(0xE0, 0xF0), 4: range(0xF0, 0xF1)}

    def filler(count: int) -> bytes:
        return bytes(chance.choices(range(0x80, 0xC0), k=count))

    for _ in range(tries if inside < 4 else 0):
        head = b""
        if inside:
            size = chance.randint(inside + 1, max(inside + 1, 3 + (chance.random() < 0.2)))
            head = bytes([chance.choice(leads[size])]) + filler(size - 1 - inside)
        for missing in range(4):
            with suppress(UnicodeDecodeError):
                yield (head + data + filler(missing)).decode()
                break


def shrink(text: str, fails: Callable[[str], bool]) -> str:
    """Cut out ever smaller parts, until no single character can go: "a Cat sat" -> "C"."""
    size = max(len(text) // 2, 1)
    while True:
        before, at = text, 0
        while at < len(text):
            progress.checkpoint()
            shorter = text[:at] + text[at + size :]
            if shorter and fails(shorter):
                text = shorter
            else:
                at += size
        if size == 1 and text == before:
            return text
        size = max(min(size, len(text)) // 2, 1)


def ids_or_none(
    tokenizer: Tokenizer, text: str, specials: SpecialsMode = None, bos_eos: bool = False
) -> list[int] | None:
    """The text's ids, or None if it is refused, as when the vocabulary lacks its letters."""
    with skipping_refusal():
        return tokenizer.encode(text, specials, bos_eos)
    return None


def find_counterexample(a: Tokenizer, b: Tokenizer, texts: Iterable[str] = ()) -> str | None:
    """A short text to which `a` and `b` give different ids, if a quick search finds one."""

    def differs(text: str) -> bool:
        return ids_or_none(a, text) != ids_or_none(b, text)

    def candidates() -> Iterator[str]:
        yield from (*short_texts(), *texts)
        names = {**a.facts.marked(a.vocabulary), **b.facts.marked(b.vocabulary)}
        sample = token_sample(a.vocabulary) if a.vocabulary else []
        for family in (pairs(), surrounded(names), sample):
            joined = "\n".join(family)  # A call costs more than a word does.
            yield from family if ids_or_none(a, joined) is None else [joined]

    return next((shrink(text, differs) for text in candidates() if differs(text)), None)
