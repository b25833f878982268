"""How an input is to be read."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from explorer.engines.tokenizer import SpecialsMode


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    mode: Literal["text", "ids", "chat", "fim"] = "text"
    specials: SpecialsMode = None
    bos_eos: bool = False
    skip_special: bool = False
    # A byte offset.
    cursor: int = 0
    order: Literal["psm", "spm"] = "psm"
    # In place of the tokenizer's own chat template.
    template: str | None = None
