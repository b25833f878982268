"""Rules for digits and indentation, which take precedence over a tokenizer's own split pattern.

With digits = "right", `x = 1234567` has the words `1` `234` `567`, whatever stands before them.
"""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import regex
import tokenizers

from explorer.core.errors import ExplorerError, explained
from explorer.engines import byte_alphabet
from explorer.engines.huggingface import flattened

DIGIT = r"\p{N}"
has_digit = regex.compile(DIGIT).search


class SplitRule(NamedTuple):
    about: str
    pattern: str
    # The words that the rule makes of its family's sample.
    words: list[str]


class RuleFamily(NamedTuple):
    rules: dict[str, SplitRule]
    sample: str
    is_affected: Callable[[str], object]
    # One pattern is tried from left to right. This keeps a match that starts just before the
    # rule's place, as GPT-2's ` ?\p{N}+` does, from running into it.
    guard: str


KINDS = {
    "digits": RuleFamily(
        {
            "single": SplitRule("one by one", DIGIT, list("1234567") * 2),
            "pairs": SplitRule("twos from the left", r"\p{N}{1,2}", ["12", "34", "56", "7"] * 2),
            "left": SplitRule("threes from the left", r"\p{N}{1,3}", ["123", "456", "7"] * 2),
            # Only the first group looks ahead, so a long number takes linear time.
            "right": SplitRule(
                "threes from the right",
                r"(?<!\p{N})\p{N}{1,3}(?=(?>(?:\p{N}{3})*)(?!\p{N}))|\p{N}{3}",
                ["1", "234", "567"] * 2,
            ),
        },
        "a1234567 = 1234567",
        has_digit,
        r" (?=\p{N})",
    ),
    "indentation": RuleFamily(
        {
            "whole": SplitRule(
                "each line's in one piece", r"(?<![^\r\n])[ \t]+", [" " * 8, " " * 4]
            ),
            "fours": SplitRule("four spaces or a tab at a time", r" {4}|\t", [" " * 4] * 3),
        },
        "a:\n        b\n    c",
        regex.compile(" ").search,
        r"[ \t]*[\r\n]+",
    ),
}


def rule_for(key: str, choice: object) -> SplitRule:
    rules = KINDS[key].rules
    if not isinstance(choice, str) or choice.lower() not in rules:
        choices = ", ".join(f'"{name}" ({rule.about})' for name, rule in rules.items())
        raise ExplorerError(f"{key} cannot be {choice!r}. Use one of: {choices}.")
    return rules[choice.lower()]


def in_pattern(pattern: str, key: str, choice: str) -> str:
    """A tiktoken split pattern, with the rule put first."""
    kind = KINDS[key]
    pattern = f"{rule_for(key, choice).pattern}|{kind.guard}|{pattern}"
    with explained(f"The pattern cannot be combined with {key}", "Write the rule into it."):
        words = [match[0] for match in regex.finditer(pattern, kind.sample)]
    _require_obeyed(key, choice, words)
    return pattern


def in_pipeline(description: dict[str, Any], key: str, choice: str) -> dict[str, Any]:
    """A `tokenizer.json`, with the rule as one more pre-tokenizer."""
    pattern = rule_for(key, choice).pattern
    parts = flattened(description["pre_tokenizer"])
    stages = [stage for stage in parts if stage["type"] != "Sequence" and not _is_rule(stage, key)]
    if any(stage["type"] == "Metaspace" or stage.get("add_prefix_space") for stage in stages):
        # Such a stage puts a space before every word that it is given, so the rule comes after.
        # By then `²` may stand for a byte, and is no digit.
        stages.append(split_by(pattern.replace(DIGIT, "[0-9]")))
    else:
        stages.insert(0, split_by(pattern))
    changed = {**description, "pre_tokenizer": {"type": "Sequence", "pretokenizers": stages}}
    _require_obeyed(key, choice, _words(changed, KINDS[key].sample))
    return changed


def split_by(pattern: str) -> dict[str, Any]:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def _is_rule(stage: dict[str, Any], key: str) -> bool:
    """Whether a pre-tokenizer is an earlier rule of this family, which the new rule replaces."""
    patterns = [rule.pattern for rule in KINDS[key].rules.values()]
    patterns += [pattern.replace(DIGIT, "[0-9]") for pattern in patterns]
    return stage in map(split_by, patterns) or (key == "digits" and stage["type"] == "Digits")


def _words(description: dict[str, Any], text: str) -> list[str]:
    stages = {stage: description[stage] for stage in ("normalizer", "pre_tokenizer")}
    model = {"type": "BPE", "vocab": {}, "merges": []}
    library = tokenizers.Tokenizer.from_str(json.dumps({**stages, "model": model}))
    if library.normalizer:
        text = library.normalizer.normalize_str(text)
    words = library.pre_tokenizer.pre_tokenize_str(text)
    return [byte_alphabet.spelling(word).decode(errors="replace") for word, _ in words]


def _require_obeyed(key: str, choice: str, words: list[str]) -> None:
    kind = KINDS[key]
    if list(filter(kind.is_affected, words)) != rule_for(key, choice).words:
        raise ExplorerError(
            f'{key} = "{choice}" cannot hold here: the tokenizer\'s own splitting would still cut '
            f"{kind.sample!r} into {words}. Choose another rule, or change its pattern."
        )
