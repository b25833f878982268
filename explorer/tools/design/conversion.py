"""Converts a tokenizer to the two files that transformers reads, keeping the settings that hold."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from explorer.checks.probe_texts import find_counterexample
from explorer.core.errors import ExplorerError
from explorer.core.wording import listed, quoted
from explorer.corpus.files import samples
from explorer.corpus.reader import Reader
from explorer.engines.engine import Facts, Role
from explorer.engines.tokenizer import Tokenizer
from explorer.loading import to_tokenizer_json
from explorer.loading.auto_tokenizer import NAMES_A_FILE, read_with_transformers
from explorer.loading.bundle import Bundle, BundleFile
from explorer.loading.from_files import from_bundle
from explorer.runtime import progress

PLAIN_CONFIG = {
    # A model's own class would rebuild the pipeline. This one takes the file as it is.
    "tokenizer_class": "PreTrainedTokenizerFast",
    "clean_up_tokenization_spaces": False,
    # transformers 4 would add token_type_ids, which most models refuse.
    "model_input_names": ["input_ids", "attention_mask"],
}
# A bare vocabulary, as `train` writes, names no roles. Its special tokens' names tell them.
USUAL_NAMES: dict[Role, str] = {
    "bos": r"<s>|\W+(bos|begin_of_text|startoftext)\W+",
    "eos": r"</s>|\W+(eos|end_of_text|endoftext)\W+",
    "pad": r"\W+(pad|padding)\W+",
}
# These classes take tokenizer.json as it is, and have no settings of their own.
PLAIN_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend")
# These are written anew, or say only how the tokenizer was once loaded.
REWRITTEN = {"chat_template", "added_tokens_decoder", "split_special_tokens", "tokenizer_class"}
REWRITTEN |= {"backend", "is_local", "local_files_only", "trust_remote_code", "from_slow"}
# These told the model's own class how to build what tokenizer.json now states.
OF_THE_CLASS = ("auto_map", "legacy", "vocab_size")
TOKEN_LISTS = ("additional_special_tokens", "extra_special_tokens")


class Converted(NamedTuple):
    """A tokenizer as a parsed tokenizer.json (`description`) and tokenizer_config.json."""

    description: dict[str, Any]
    config: dict[str, Any]
    # For the user: where it behaves differently from the original.
    notes: list[str]

    def files(self) -> dict[str, str]:
        return {
            "tokenizer.json": json.dumps(self.description, ensure_ascii=False),
            "tokenizer_config.json": json.dumps(self.config, ensure_ascii=False, indent=2) + "\n",
        }


def in_memory(files: Mapping[str, str]) -> dict[str, BundleFile]:
    return {name: BundleFile(len(text), text.encode) for name, text in files.items()}


def load_files(name: str, files: Mapping[str, str]) -> Tokenizer:
    bundle = Bundle(in_memory(files))
    return Tokenizer(name, from_bundle(bundle))


def convert(tokenizer: Tokenizer) -> Converted:
    progress.report(f"Writing {tokenizer.name} as a tokenizer.json")
    try:
        description = to_tokenizer_json.description_of(tokenizer.engine)
    except ExplorerError as error:
        raise ExplorerError(f"{tokenizer.name} cannot be converted. {error}") from None
    facts, config, notes = tokenizer.facts, dict[str, Any](PLAIN_CONFIG), []
    # Where the library leaves BOS and EOS to its caller, a prompt gets only BOS: EOS would end it.
    before, after = facts.stated_wrapping or (tokenizer.wrapping()[0], ())
    if not description["post_processor"] and (before or after):
        names = {id_: tokenizer.engine.piece(id_) for id_ in [*before, *after]}
        description["post_processor"] = _post_processor(before, after, names)
        notes.append(
            f"transformers adds {' and '.join(names.values())} to each text, "
            "unless it is given add_special_tokens=False."
        )

    kept, left_out = _kept_settings(facts, description, {"bos": bool(before), "eos": bool(after)})
    config |= kept
    if left_out:
        notes.append(f"Left out, as tokenizer.json is used as it is: {listed(left_out, 12)}.")

    matched = {token["content"] for token in description["added_tokens"]}
    for key, name in facts.template_variables.items():
        known = tokenizer.vocabulary and tokenizer.vocabulary.id_of(name) is not None
        if name in matched or (known and not facts.parses_specials):
            config[key] = name
        elif name in facts.specials or key != "unk_token":
            notes.append(
                f"{key} is left unset: transformers would then match {name} wherever it is typed, "
                "and give other ids. To allow that, put it in a recipe's specials."
            )
    for key, name in _roles_by_name(facts).items():
        if key not in config and name in matched:
            config[key] = name
            notes.append(f"{key} is {name}, going by its name. A recipe can choose another.")
    templates = {**facts.templates, **({"default": facts.template} if facts.template else {})}
    if list(templates) == ["default"]:
        config["chat_template"] = facts.template
    elif templates:
        config["chat_template"] = [{"name": n, "template": t} for n, t in templates.items()]
    if facts.specials and not facts.parses_specials:
        config["split_special_tokens"] = True
        notes.append(
            "As in the original, a special token typed in a text or a chat template is plain text. "
            "To match them, say match_specials = true in a recipe."
        )
    if facts.restarts_every:
        notes.append(
            "Meta's wrapper first cuts runs of over 25,000 characters and texts of over 400,000. "
            "A tokenizer.json does not, so the ids may differ at those places."
        )
    return Converted(description, config, notes)


def _roles_by_name(facts: Facts) -> dict[str, str]:
    """The special tokens that are named like BOS, EOS or pad, if no config gives the roles."""
    if facts.stored.get("tokenizer_config"):
        return {}
    return {
        f"{role}_token": name
        for role, pattern in USUAL_NAMES.items()
        for name in reversed(list(facts.specials))
        if role not in facts.roles and re.fullmatch(pattern, name, re.I)
    }


def require_same_ids(original: Tokenizer, converted: Tokenizer) -> None:
    texts = Reader().texts(samples(), progress.report)
    if (text := find_counterexample(original, converted, texts)) is not None:
        raise ExplorerError(
            f"{original.name} cannot be converted. As a tokenizer.json it gives other ids at "
            f"{quoted(text)}: its pattern, normalizer or added tokens mean something else there. "
            "Simplify them."
        )


def _post_processor(
    before: Sequence[int], after: Sequence[int], names: Mapping[int, str]
) -> dict[str, Any]:
    def around(sequence: str, type_id: int) -> list[dict[str, Any]]:
        return [
            *({"SpecialToken": {"id": names[id_], "type_id": type_id}} for id_ in before),
            {"Sequence": {"id": sequence, "type_id": type_id}},
            *({"SpecialToken": {"id": names[id_], "type_id": type_id}} for id_ in after),
        ]

    return {
        "type": "TemplateProcessing",
        "single": around("A", 0),
        "pair": around("A", 0) + around("B", 1),
        "special_tokens": {n: {"id": n, "ids": [id_], "tokens": [n]} for id_, n in names.items()},
    }


def _kept_settings(
    facts: Facts, description: dict[str, Any], adds: dict[str, bool]
) -> tuple[dict[str, Any], list[str]]:
    """The settings of the original's config that hold for `description`, and what is left out.

    `adds` says whether the converted tokenizer adds BOS and EOS.
    """
    stated = facts.stored.get("tokenizer_config", {})
    by_class = _with_class_defaults(facts, description)
    matched = {token["content"] for token in description["added_tokens"]}
    truths = {f"add_{role}_token": is_added for role, is_added in adds.items()}
    truths["add_prefix_space"] = (description["pre_tokenizer"] or {}).get("add_prefix_space", False)
    settings, left_out = {}, []
    for key, value in {**stated, **by_class.stored.get("tokenizer_config", {})}.items():
        if key in REWRITTEN or NAMES_A_FILE.fullmatch(key) or _is_token(key, value):
            continue
        holds = key not in OF_THE_CLASS and (key not in truths or value == truths[key])
        if key in TOKEN_LISTS and value:
            tokens = value.values() if isinstance(value, dict) else value
            holds = matched.issuperset(map(_content, tokens))
        if holds:
            settings[key] = value
        elif stated.get(key) is not None:
            left_out.append(key)
    # transformers 4 takes only a dict by this name. Version 5 reads a list by the older name too.
    if extra := settings.pop("extra_special_tokens", None):
        name = "extra_special_tokens" if isinstance(extra, dict) else "additional_special_tokens"
        settings[name] = extra
    if truths["add_prefix_space"]:  # Else transformers 4 turns it off in the pre-tokenizer.
        settings["add_prefix_space"] = True
    if stated.get("tokenizer_class") not in (None, *PLAIN_CLASSES):
        left_out.insert(0, f"the class {stated['tokenizer_class']}")
    if facts.template_caveat:
        left_out.append("the folder's other chat template")
    cleared = (key for key in ("truncation", "padding", "dropout") if facts.stored.get(key))
    left_out += [f"its stored {key}" for key in cleared]
    # The model's class names some special tokens by default, such as gpt2's eos_token.
    settings |= {key: name for key, name in by_class.named_tokens.items() if name in matched}
    return settings, left_out


def _is_token(key: str, value: object) -> bool:
    return key.endswith("_token") and not isinstance(value, bool)


def _content(token: Any) -> object:
    return token.get("content") if isinstance(token, dict) else token


def _with_class_defaults(facts: Facts, description: dict[str, Any]) -> Facts:
    """The facts as transformers has them, whose class for the model has defaults of its own."""
    stated, model_type = facts.stored.get("tokenizer_config", {}), facts.stored.get("model_type")
    if facts.by_transformers or not (stated.get("tokenizer_class") or model_type):
        return facts
    files = {"tokenizer.json": description, "tokenizer_config.json": stated}
    files["config.json"] = {"model_type": model_type} if model_type else {}
    bundle = Bundle(in_memory({name: json.dumps(content) for name, content in files.items()}))
    if model_type or stated["tokenizer_class"] not in PLAIN_CLASSES:
        with suppress(ExplorerError):  # The class may be the model's own code.
            return read_with_transformers(bundle).facts
    return facts
