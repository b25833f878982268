"""Loads a tokenizer's files with transformers' `AutoTokenizer`.

A config can name any path, address or class for transformers to open, so transformers reads a copy
of the files that is without those settings.
"""

import json
import os
import re
import traceback
from contextlib import suppress
from dataclasses import replace
from typing import Any

from explorer.core.errors import ExplorerError, explained
from explorer.engines.engine import Engine, Facts, wrapping_of
from explorer.engines.transformers import LIBRARY, engine_for
from explorer.engines.transformers_internals import quiet
from explorer.loading import catalogue, file_names, readers
from explorer.loading.bundle import ORIGINS, Bundle, temporary_copies
from explorer.loading.config_files import CONFIG, SPECIAL_MAP, Companions
from explorer.loading.find_tokenizers import main_file
from explorer.loading.formats import BOM, FileFormat, Found, json_of, recognise, text_of
from explorer.loading.spec import Spec

# `backbone` names a Hub repo, which transformers would look up.
NAMES_A_FILE = re.compile(
    r".*(_files?|_path|_dir|_spm|_kwargs|_object)|vocab|merges|init_inputs|backbone"
)
CLASS_NAME = re.compile(r"(?!Auto)\w*(Tokenizer|Backend)\w*", re.A)
# All that `AutoTokenizer` asks of a model's config.
MODEL_KEYS = ("model_type", "model_name", "tokenizer_class", "transformers_version")
USUAL_NAMES = {
    FileFormat.TOKENIZER_JSON: "tokenizer.json",
    FileFormat.TEKKEN: "tekken.json",
    FileFormat.SENTENCEPIECE: "tokenizer.model",
}
# These leave to a class of transformers how the text is prepared, and which tokens are added.
INCOMPLETE = (
    FileFormat.SENTENCEPIECE,
    FileFormat.VOCAB_JSON,
    FileFormat.VOCAB_TXT,
    FileFormat.RANKS,
    FileFormat.TEKKEN,
)
IGNORES_JINJA = (
    "transformers renders this model's chats with mistral-common, from tekken.json, and so does "
    "this. A stack without mistral-common would use the folder's Jinja template."
)


class NeedsRemoteCode(ExplorerError):
    """transformers can load these files only by running the model's own code."""


def is_on_offer(spec: Spec, facts: Facts) -> bool:
    """Whether `transformers:` before this tokenizer's name is worth a column."""
    if spec.source == "catalogue" and catalogue.listings()[spec.location].hub:
        return True
    return not facts.by_transformers and facts.transformers_class is not None


def read_with_transformers(bundle: Bundle, as_saved: bool = False) -> Engine:
    """What `AutoTokenizer` builds. With `as_saved`, it meets any BOM, and all of config.json."""
    found = main_file(bundle)
    if found.format not in (*INCOMPLETE, FileFormat.TOKENIZER_JSON, FileFormat.CLASS):
        raise ExplorerError(
            f"{found.name} is {found.format}, and transformers: takes a model's folder. "
            "Name that, or leave out transformers:."
        )
    return _read(found, Companions(bundle, found.name), as_saved)


def read_by_class(found: Found, companions: Companions) -> Engine | None:
    """What transformers builds from a folder with no tokenizer.json. None if it names no class."""
    if found.format == FileFormat.CLASS:
        return _read(found, companions)
    is_usual = file_names.is_standard(found.name)
    if companions.bundle.main or found.format not in INCOMPLETE or not is_usual:
        return None
    # By the type of model alone, transformers would only hand tekken.json to mistral-common.
    has_choice = companions.config.tokenizer_class or companions.template_facts()["templates"]
    if found.format == FileFormat.TEKKEN and not has_choice:
        return None
    if companions.config.tokenizer_class and "auto_map" not in companions.settings:
        try:
            return _read(found, companions)
        except ExplorerError as error:
            fix = f"To use the file's own library, name {found.name} alone."
            raise ExplorerError(f"{error} {fix}") from error
    # A class that is the model's own code, or a type of model that transformers does not know.
    with suppress(ExplorerError):
        if companions.transformers_class():
            return _read(found, companions)
    return None


def _read(found: Found, companions: Companions, as_saved: bool = False) -> Engine:
    """An engine for what `AutoTokenizer` gives, with the facts that the model's files add."""
    with temporary_copies(_files(found, companions, as_saved)) as folder, quiet():
        try:
            real = _from_pretrained(str(folder), companions.bundle.repo)
        except ExplorerError as error:
            message = str(error).replace(f"{folder}{os.sep}", "").replace(str(folder), "the folder")
            raise type(error)(message) from error
    template_facts = companions.template_facts()
    if type(real).__name__ == "MistralCommonBackend":
        engine = _by_mistral_common(real, companions)
        engine.facts.stored["unused_templates"] = unused = template_facts["templates"]
        template_facts = {"template_caveat": IGNORES_JINJA if unused else None}
    else:
        with quiet():
            engine = engine_for(real)
            # Decode now, while it is quiet: transformers warns on the first call.
            with explained("transformers cannot decode with it"):
                engine.decode([])
            if as_saved:  # Some settings, such as model_max_length, are first used here.
                with explained("transformers loads it, but cannot encode with it"):
                    real("")
        ORIGINS[engine] = replace(companions.bundle, main=companions.main)
    # Given no vocabulary, a class quietly makes one of its special tokens alone.
    if engine.vocabulary and len(engine.vocabulary.spellings) <= len(engine.vocabulary.kinds) + 1:
        raise ExplorerError(
            f"transformers finds no vocabulary for {companions.transformers_class()} among these "
            "files. Add the class's own files under their usual names."
        )
    if templates := engine.facts.templates:
        template_facts |= {"template": templates.get("default"), "templates": templates}
    stored = engine.facts.stored | companions.stored()
    stored["tokenizer_config"] |= engine.facts.stored.get("tokenizer_config", {})
    engine.update_facts(stored=stored, **template_facts, **companions.model_facts())
    return engine


def _by_mistral_common(real: Any, companions: Companions) -> Engine:
    """The engine for a tekken.json, which transformers hands to mistral-common by itself."""
    name = companions.names.get("tekken.json", companions.main)
    alone = Bundle({name: companions.bundle.files[name]}, name)
    engine = readers.read(recognise(name, alone.read(name)), Companions(alone, name))
    ORIGINS[engine] = replace(companions.bundle, main=name)
    with quiet():
        wrapping = wrapping_of(lambda text, adds: real.encode(text, add_special_tokens=adds))
    return engine.update_facts(library=LIBRARY, by_transformers=True, wrapping=wrapping)


def _from_pretrained(folder: str, repo: str) -> Any:
    from transformers import AutoConfig, AutoTokenizer, PretrainedConfig

    options: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
    try:
        with explained("transformers cannot load it"):
            if repo:
                # transformers has special cases for some repos, by this name in the config.
                try:
                    config = AutoConfig.from_pretrained(folder, **options)
                except (ValueError, OSError):
                    config = PretrainedConfig.from_pretrained(folder, local_files_only=True)
                config.name_or_path = repo
                options["config"] = config
            return AutoTokenizer.from_pretrained(folder, **options)
    except ExplorerError as error:
        # Its refusal is a plain ValueError, which only the function that raised it tells apart.
        cause: BaseException = error.__cause__ or error
        frames = traceback.extract_tb(cause.__traceback__)
        if not any(frame.name == "resolve_trust_remote_code" for frame in frames):
            raise
        raise NeedsRemoteCode(
            "transformers would have to run this model's own code, which is never done here. "
            "Load it yourself in Python and pass the object, or name the vocabulary's file alone."
        ) from error


def _files(found: Found, companions: Companions, as_saved: bool) -> dict[str, bytes]:
    """The copies that transformers reads, by name."""
    # transformers takes tokenizer.model.v3 for a file "tokenizer.model.", and finds none.
    names = file_names.vocabulary_files(companions.names)
    sources = {n: companions.names[n] for n in names if not file_names.MISTRAL_MODEL.fullmatch(n)}
    is_usual = file_names.is_standard(found.name) and found.name in sources.values()
    if not is_usual and found.format in USUAL_NAMES:
        sources[USUAL_NAMES[found.format]] = found.name
    files = {name: companions.read(path) for name, path in sources.items()}
    if not as_saved:
        files = {name: _without_bom_or_crlf(name, data) for name, data in files.items()}
    model = _without_paths(companions.model) if as_saved else _model_config(companions.model)
    configs = {"config.json": model}
    configs["added_tokens.json"] = companions.json("added_tokens.json")
    for name in (CONFIG, SPECIAL_MAP):
        settings = companions.json(name).items()
        configs[name] = {key: value for key, value in settings if not NAMES_A_FILE.fullmatch(key)}
    for name, content in configs.items():
        _require_tokenizer_class(name, content)
        if content:
            files[name] = json.dumps(content).encode()
    if as_saved:
        stored = companions.stored()
        for name in configs.keys() & map(str.lower, stored["with_bom"]):
            files[name] = BOM + files.get(name, b"{}")
        if "config.json" in stored["unreadable"]:
            files["config.json"] = b"{"
    for name, text in companions.template_files():
        place = "chat_template" if name == "default" else f"{file_names.TEMPLATE_FOLDER}/{name}"
        files[f"{place}.jinja"] = text.encode()
    return files


def _without_bom_or_crlf(name: str, data: bytes) -> bytes:
    """A vocabulary file as transformers would have saved it."""
    if name.endswith(".json"):
        json_of(name, data)
    if name.endswith((".json", ".txt")):
        return text_of(name, data).rstrip("\n").encode() + b"\n"
    return data


def _without_paths(config: dict[str, Any]) -> dict[str, Any]:
    def kept(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return {key: value for key, value in pairs if not NAMES_A_FILE.fullmatch(key)}

    return dict(json.loads(json.dumps(config), object_pairs_hook=kept))


def _model_config(config: dict[str, Any]) -> dict[str, Any]:
    kept = {key: config[key] for key in MODEL_KEYS if key in config}
    for part in ("encoder", "decoder"):
        if isinstance(config.get(part), dict):
            kept[part] = {key: config[part][key] for key in MODEL_KEYS if key in config[part]}
    return kept


def _require_tokenizer_class(name: str, config: dict[str, Any]) -> None:
    stated = config.get("tokenizer_class")
    if stated and not CLASS_NAME.fullmatch(str(stated)):
        raise ExplorerError(
            f"{name} names {str(stated)[:80]!r} as its tokenizer_class, which is not a tokenizer. "
            "Name one, such as PreTrainedTokenizerFast."
        )
