"""The table of tasks: for each kind of work, where it runs and how long it may take."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from explorer.runtime import policy


@dataclass(frozen=True)
class Rules:
    # The subject of an error message, for work that has no tokenizer to name.
    subject: str
    # When the work needs a worker even though its tokenizer is trusted, or it has none.
    isolated: Literal["never", "in public", "always"] = "never"
    # Each lane has workers of its own, so work that hangs holds up no other lane.
    lane: str = ""
    # The timeout, as a multiple of the policy's ordinary one, or "training" for its longest.
    timeouts: float | Literal["training"] = 1
    # In a new worker that ends with the work, which gives its memory back.
    fresh: bool = False
    # Calls at the same time each get a worker, since a chat template holds the GIL.
    parallel: bool = False
    # Whether it may render a chat template. One that a visitor edited always needs a worker.
    renders: bool = True


# In public, the workers of this lane, and fresh ones, give way to everyone who is typing.
BACKGROUND = "background"
# The one worker of this lane holds every model that was asked, and sees to its own memory.
MODELS = "models"


class Task(Enum):
    """A kind of work. docs/hosting.md lists the timeouts."""

    QUERY = Rules("The query", renders=False)
    PREVIEW = Rules("The preview", timeouts=0.1, renders=False)
    ENCODE = Rules("Encoding", renders=False)
    ENCODE_LARGE = Rules("Encoding a large text", "in public", BACKGROUND, 4, renders=False)
    CHAT = Rules("The chat", "always", "chat")
    SEARCH_PATTERN = Rules("The search", "always", "search")
    LEX = Rules("The lexer", "always", "lexer", 2)
    READ_TOKENIZERS = Rules("Reading the files", "always", "uploads", 6)

    COMMAND = Rules("The command", timeouts=3)
    API = Rules("The call", timeouts=4)
    API_LARGE = Rules("The large call", "always", BACKGROUND, 4)

    COUNT = Rules("Counting", renders=False)
    COUNT_LARGE = Rules("Counting large files", "in public", BACKGROUND, renders=False)
    COUNT_SYNTAX = Rules("Counting by syntax", "always", BACKGROUND, renders=False)
    AUDIT = Rules("The audit", "always", BACKGROUND, 6, parallel=True)
    READ_DATA_SET = Rules("Reading the data set", "in public", timeouts=100, fresh=True)

    CHECK = Rules("The check", "always", "doctor", 15, fresh=True)
    COMPARE = Rules("Comparing", "always", "doctor", 15, fresh=True)
    COMPARE_STEP = Rules("A step of the comparison", "never", "doctor", 6)

    MODEL = Rules("The model", "always", MODELS, "training")

    TRAIN = Rules("Training", "always", timeouts="training", fresh=True)
    SAVE = Rules("Saving", timeouts="training")
    SAVE_FROM_PAGE = Rules("Saving", "always", "save", "training")

    def timeout(self, size: int = 0) -> float:
        """The seconds allowed for an input of `size` bytes."""
        limits, timeouts = policy.current(), self.value.timeouts
        return limits.train_seconds if timeouts == "training" else timeouts * limits.timeout(size)

    @property
    def isolated(self) -> bool:
        when = self.value.isolated
        return when == "always" or (when == "in public" and policy.current().public)
