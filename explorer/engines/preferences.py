"""How much a model prefers each token, which decides between two that overlap."""

from explorer.engines.engine import Engine


def preferences(engine: Engine) -> dict[int, float]:
    return engine.priorities()
