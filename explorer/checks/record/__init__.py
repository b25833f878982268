"""The checks of a record, which `chat`, `audit`, `check` and the page all run."""
