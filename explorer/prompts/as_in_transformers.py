"""The tokenizer that a trainer uses: the one that `AutoTokenizer` builds from a model's files.

transformers rebuilds the pipeline from the class that the config names, so its ids may not be those
of tokenizer.json. Chats and training records get transformers' ids. Plain text keeps the file's.
"""

from explorer.core.errors import ExplorerError, Stopped
from explorer.engines.engine import Engine
from explorer.engines.tokenizer import Tokenizer, cached_on_engine
from explorer.loading.auto_tokenizer import read_with_transformers
from explorer.loading.bundle import ORIGINS


def as_in_transformers(tokenizer: Tokenizer) -> Tokenizer:
    """transformers' tokenizer for the same files, or this one if it has none or refuses them."""
    engine = _engine_or_refusal(tokenizer) if tokenizer.facts.transformers_class else None
    if not isinstance(engine, Engine):
        return tokenizer
    rebuilt, template = Tokenizer(tokenizer.name, engine), tokenizer.facts.template
    is_edited = tokenizer.facts is not tokenizer.engine.facts
    return rebuilt.with_template(template) if is_edited and template is not None else rebuilt


def require_transformers_ids(tokenizer: Tokenizer) -> None:
    """Raises why transformers refuses a tokenizer's files, in which case the ids are the file's."""
    if tokenizer.facts.transformers_class and isinstance(why := _engine_or_refusal(tokenizer), str):
        raise ExplorerError(f"These ids are the file's own, and a trainer's may differ. {why}")


@cached_on_engine
def _engine_or_refusal(tokenizer: Tokenizer) -> Engine | str | None:
    if tokenizer.engine not in ORIGINS:
        return None
    try:
        return read_with_transformers(ORIGINS[tokenizer.engine])
    except Stopped:
        raise
    except ExplorerError as error:
        return str(error)
