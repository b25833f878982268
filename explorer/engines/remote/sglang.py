"""The engine for SGLang. Its routes are like vLLM's, but give no pieces, so each id is decoded."""

from typing import Any

from explorer.engines.engine import ServedPrompt
from explorer.engines.remote.vllm import Token, VllmEngine

AS_USER = "SGLang renders a last assistant message as the user's."


class SglangEngine(VllmEngine):
    product = "SGLang"

    def _context(self) -> int | None:
        # What /tokenize calls max_model_len is the tokenizer's, and a LoRA adapter lists none.
        models = self.connection.ask("/v1/models").get(list[dict[str, Any]], "data")
        return int(models[0].get("max_model_len") or 0) or None

    def _ids(self, body: dict[str, Any]) -> list[int]:
        return self.ask("/tokenize", body).get(list[int], "tokens")

    def _tokens(self, ids: list[int]) -> list[Token]:
        if new := list(set(ids) - self._pieces.keys()):
            texts = self._decode_each([[*self._letter, id_] for id_ in new])
            self._pieces.update(zip(new, (text.removeprefix("a") for text in texts), strict=True))
        return super()._tokens(ids)

    def _chat_ids(self, request: dict[str, Any]) -> list[int]:
        # Only without add_generation_prompt does /tokenize take the path of a chat completion.
        if request.get("add_generation_prompt") and request["messages"][-1]["role"] != "assistant":
            request = {key: item for key, item in request.items() if key != "add_generation_prompt"}
        return self._ids(request)

    def prompt(self, request: dict[str, Any]) -> ServedPrompt:
        found = super().prompt(request)
        is_kept = "add_generation_prompt" in request or request.get("continue_final_message")
        is_reply = request["messages"][-1]["role"] == "assistant"
        return found._replace(notes=[AS_USER]) if is_reply and not is_kept else found

    def decode(self, ids: list[int]) -> str:
        return self._decode_each([ids])[0]

    def _decode_each(self, rows: list[list[int]]) -> list[str]:
        body = {"tokens": rows, "skip_special_tokens": False}
        return self.ask("/detokenize", body).get(list[str], "text")
