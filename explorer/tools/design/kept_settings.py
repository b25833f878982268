"""The settings of a tokenizer's own `tokenizer_config.json` that a saved one keeps."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from explorer.core.errors import ExplorerError
from explorer.engines.engine import Facts
from explorer.loading import readers
from explorer.loading.auto_tokenizer import NAMES_A_FILE
from explorer.loading.bundle import Bundle, BundleFile

# These classes take tokenizer.json as it is, and have no settings of their own.
PLAIN_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend")
# These are written anew, or say only how the tokenizer was once loaded.
REWRITTEN = {"chat_template", "added_tokens_decoder", "split_special_tokens", "tokenizer_class"}
REWRITTEN |= {"backend", "is_local", "local_files_only", "trust_remote_code", "from_slow"}
# These told the model's own class how to build what tokenizer.json now states.
OF_THE_CLASS = ("auto_map", "legacy", "vocab_size")
TOKEN_LISTS = ("additional_special_tokens", "extra_special_tokens")


class KeptSettings(NamedTuple):
    settings: dict[str, Any]
    # The special tokens that the model's class names by default, such as gpt2's eos_token.
    class_tokens: dict[str, str]
    # What does not hold any more.
    left_out: list[str]


def bundle_file(text: str) -> BundleFile:
    return BundleFile(len(text), text.encode)


def kept_settings(facts: Facts, description: dict[str, Any], adds: dict[str, bool]) -> KeptSettings:
    """The settings that hold for the converted `description`, which `adds` BOS and EOS or not."""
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
    class_tokens = {key: name for key, name in by_class.named_tokens.items() if name in matched}
    return KeptSettings(settings, class_tokens, left_out)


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
    bundle = Bundle({name: bundle_file(json.dumps(content)) for name, content in files.items()})
    if model_type or stated["tokenizer_class"] not in PLAIN_CLASSES:
        with suppress(ExplorerError):  # The class may be the model's own code.
            return readers.read_with_transformers(bundle).facts
    return facts
