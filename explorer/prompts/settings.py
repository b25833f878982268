"""The settings that say how an input becomes a prompt."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from explorer.engines.tokenizer import SpecialsMode


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    mode: Literal["text", "ids", "chat", "fim"] = "text"
    specials: SpecialsMode = None
    bos_eos: bool = False
    skip_special: bool = False
    # A byte offset.
    cursor: int = 0
    order: Literal["psm", "megatron", "spm"] = "psm"
    # The prefix marker of the set to fill in the middle with, where a vocabulary has several.
    markers: str = ""
    # Whether to add the generation prompt. None leaves it to the request.
    generate: bool | None = None
    # The length at which a trainer would truncate the chat.
    max_length: int | None = Field(default=None, ge=1)
