"""Chooses the library that runs a tokenizer: its format's own, transformers or llama.cpp."""

from contextlib import suppress
from dataclasses import replace

from explorer.core.errors import ExplorerError
from explorer.engines import llama_client
from explorer.engines.engine import Engine
from explorer.engines.gguf import LlamaCppEngine
from explorer.loading import auto_tokenizer, file_names, gguf_file, native_readers
from explorer.loading.bundle import Bundle
from explorer.loading.config_files import Companions
from explorer.loading.find_tokenizers import main_file
from explorer.loading.formats import FileFormat, Found

# These leave to a class of transformers how the text is prepared, and which tokens are added.
INCOMPLETE = (
    FileFormat.SENTENCEPIECE,
    FileFormat.VOCAB_JSON,
    FileFormat.VOCAB_TXT,
    FileFormat.RANKS,
    FileFormat.TEKKEN,
)


def read(found: Found, bundle: Bundle) -> Engine:
    if found.format == FileFormat.GGUF:
        return _gguf(found)
    companions = Companions(bundle, found.name)
    if found.format == FileFormat.CLASS:
        return auto_tokenizer.read(found, companions)
    return _by_transformers_class(found, companions) or native_readers.read(found, companions)


def _by_transformers_class(found: Found, companions: Companions) -> Engine | None:
    """What transformers builds from a folder with no tokenizer.json. None if it names no class."""
    is_usual = file_names.is_standard(found.name)
    if companions.bundle.main or found.format not in INCOMPLETE or not is_usual:
        return None
    # By the type of model alone, transformers would only hand tekken.json to mistral-common.
    has_choice = companions.config.tokenizer_class or companions.template_facts()["templates"]
    if found.format == FileFormat.TEKKEN and not has_choice:
        return None
    if companions.config.tokenizer_class and "auto_map" not in companions.settings:
        try:
            return auto_tokenizer.read(found, companions)
        except ExplorerError as error:
            fix = f"To use the file's own library, name {found.name} alone."
            raise ExplorerError(f"{error} {fix}") from error
    # A class that is the model's own code, or a type of model that transformers does not know.
    with suppress(ExplorerError):
        if companions.transformers_class():
            return auto_tokenizer.read(found, companions)
    return None


def read_with_transformers(bundle: Bundle, as_saved: bool = False) -> Engine:
    """What `AutoTokenizer` builds. With `as_saved`, it meets any BOM, and all of config.json."""
    found = main_file(bundle)
    if found.format in (FileFormat.RECIPE, FileFormat.SYMBOLS, FileFormat.GGUF):
        raise ExplorerError(
            f"{found.name} is {found.format}, and transformers: takes a model's folder. "
            "Name that, or leave out transformers:."
        )
    return auto_tokenizer.read(found, Companions(bundle, found.name), as_saved)


def _gguf(found: Found) -> Engine:
    settings = gguf_file.settings(found.name, found.content)
    llama_client.require_library()
    metadata = {key: setting.value for key, setting in settings.items()}
    try:
        engine = LlamaCppEngine(gguf_file.without_weights(settings), metadata)
    except ExplorerError as error:
        raise ExplorerError(f"{found.name} cannot be loaded. {error}") from error
    lengths = (value for key, value in metadata.items() if key.endswith(".context_length"))
    if type(length := next(lengths, None)) is int and length > 0:
        engine.facts = replace(engine.facts, max_length=length, max_length_source=found.name)
    return engine
