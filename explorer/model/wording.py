"""What findings say of tokens that the model never learned."""

from explorer.core.invisible import quoted
from explorer.core.tokens import Ints
from explorer.core.wording import listed
from explorer.engines.tokenizer import Tokenizer
from explorer.model.judge import Weights

TRAIN_THE_ROWS = (
    "Set the token's rows, in the input and the output embedding, to the mean of the tokens that "
    "used to spell it. Then train them: with LoRA, by trainable_token_indices or "
    'modules_to_save=["embed_tokens", "lm_head"].'
)


def named(tokenizer: Tokenizer, ids: Ints | list[int]) -> str:
    """These tokens by name: “<tool>” (id 900), id 1023 and 5 more. Padding has no name."""
    names = [
        f"{quoted(tokenizer.engine.piece(id_))} (id {id_})" if tokenizer.has(id_) else f"id {id_}"
        for id_ in map(int, ids[:4])
    ]
    return listed([*names, *ids[4:]])


def with_evidence(
    tokenizer: Tokenizer, weights: Weights, ids: Ints, as_output: bool = False
) -> str:
    """The end of a sentence that names untrained tokens, and says what was seen of the first."""
    which = "" if len(ids) == 1 else " for the first,"
    reason = weights.reason(int(ids[0]), as_output)
    return f"{named(tokenizer, ids)}, which the model seems never to have learned:{which} {reason}."
