"""Questions about tokens and vocabularies, whatever the engine."""
