"""Checks of what transformers makes of a model's folder."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from explorer.checks.probe_texts import find_counterexample, ids_or_none
from explorer.checks.registry import REGISTRY, Fault
from explorer.checks.tokenizer.model import shown_ids
from explorer.core.errors import ExplorerError, Stopped
from explorer.core.findings import ExploreSettings, NotApplicable
from explorer.core.wording import listed, quoted
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.auto_tokenizer import NeedsRemoteCode, read_with_transformers
from explorer.loading.bundle import ORIGINS
from explorer.loading.spec import TRANSFORMERS

CHECKS = REGISTRY["folder"]
BOTH_STACKS = ("{}", TRANSFORMERS + "{}")
WITHOUT_BOM = 'Save it as UTF-8 without a BOM: in Python, with encoding="utf-8".'


class ModelFolder:
    """A tokenizer, and the one that `AutoTokenizer` builds from its files."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.with_bom = tokenizer.facts.stored.get("with_bom", [])

    @cached_property
    def rebuilt(self) -> Tokenizer:
        """The tokenizer that `AutoTokenizer` builds from the files as they are saved."""
        bundle, facts = ORIGINS.get(self.tokenizer.engine), self.tokenizer.facts
        if bundle is None or not (facts.transformers_class or facts.by_transformers):
            raise NotApplicable("No config would make transformers rebuild this tokenizer.")
        return Tokenizer("transformers", read_with_transformers(bundle, as_saved=True))


@CHECKS.add("warning", WITHOUT_BOM, passes="No file starts with a byte order mark.")
def byte_order_mark(folder: ModelFolder) -> Iterator[Fault]:
    """A file starts with a BOM. In `chat_template.jinja`, that puts U+FEFF into every prompt."""
    if "with_bom" not in folder.tokenizer.facts.stored:
        raise NotApplicable("The tokenizer has no text files of its own.")
    templates = [name for name in folder.with_bom if name.endswith(".jinja")]
    others = [name for name in folder.with_bom if name not in templates]
    for names, effect in (
        (templates, "transformers keeps it, so U+FEFF gets into every prompt"),
        (others, "The explorer skips it, but most programs refuse such a file or misread it"),
    ):
        if names:
            message = f"A byte order mark (BOM) starts {listed(names)}. {effect}."
            yield Fault(message)


@CHECKS.add(
    "error",
    "Correct the file or the setting that it names.",
    passes="transformers' AutoTokenizer loads the files.",
)
def does_not_load(folder: ModelFolder) -> Iterator[Fault]:
    """The real `AutoTokenizer` refuses the files. A warning if only transformers 4 would."""
    yield from _too_new_for_version_4(folder.tokenizer.facts.stored.get("tokenizer_config", {}))
    try:
        folder.rebuilt  # noqa: B018
    except (NeedsRemoteCode, Stopped):
        raise
    except ExplorerError as error:
        message = f"AutoTokenizer refuses these files, so most trainers and servers will. {error}"
        fix = ""
        if any(name.endswith(".json") for name in folder.with_bom):
            fix = f"A byte order mark starts {listed(folder.with_bom)}. {WITHOUT_BOM}"
        yield Fault(message, fix)


def _too_new_for_version_4(config: Mapping[str, Any]) -> Iterator[Fault]:
    said = "transformers 4, which many trainers and servers still use, cannot load the folder:"
    if config.get("tokenizer_class") == "TokenizersBackend":
        fix = "Set tokenizer_class to PreTrainedTokenizerFast in tokenizer_config.json."
        yield Fault(f"{said} it has no class TokenizersBackend.", fix, "warning")
    if isinstance(config.get("extra_special_tokens"), list):
        fix = "Rename extra_special_tokens to additional_special_tokens in tokenizer_config.json."
        yield Fault(f"{said} it fails on extra_special_tokens as a list.", fix, "warning")


@CHECKS.add(
    "warning",
    "Use one stack for both. To make transformers follow tokenizer.json, set tokenizer_class "
    "to PreTrainedTokenizerFast, or load it with that class.",
    passes="transformers gives the same ids as the file's own library on the texts tried.",
)
def stack_mismatch(folder: ModelFolder) -> Iterator[Fault]:
    """transformers, which rebuilds the tokenizer from its configs, gives different ids than the
    file's own library on one of about 1,500 short texts, or would choose another template.
    """
    tokenizer = folder.tokenizer
    if caveat := tokenizer.facts.template_caveat:
        fix = "Keep one chat template in the folder, or use one stack for training and serving."
        yield Fault(caveat, fix)
    if tokenizer.facts.by_transformers:
        raise NotApplicable("transformers loaded it. Check the vocabulary's file to compare them.")
    both = tokenizer, folder.rebuilt
    example, bos_eos = find_counterexample(*both), False
    if example is None:
        example, bos_eos = "a", True
    ours, theirs = (ids_or_none(one, example, bos_eos=bos_eos) for one in both)
    if ours == theirs or (bos_eos and tokenizer.facts.wrapping is None):
        return
    prefix = "With BOS and EOS, " if bos_eos else ""
    yield Fault(
        f"{prefix}{quoted(example)} is {shown_ids(tokenizer, ours)} by {tokenizer.facts.library}, "
        f"but {shown_ids(folder.rebuilt, theirs)} by transformers, which rebuilds it from the "
        f"configs ({tokenizer.facts.transformers_class}). Training and serving may differ.",
        example=example,
        opens=ExploreSettings(bos_eos=bos_eos, columns=BOTH_STACKS),
    )
