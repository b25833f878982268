"""Chat requests as clients send them."""

ASK, REPLY = {"role": "user", "content": "Is it shut? é🦊"}, {"role": "assistant", "content": "Yes"}
SCHEMA = {"type": "object", "properties": {"thing": {"type": "string"}}}
TOOL = {"type": "function", "function": {"name": "look", "parameters": SCHEMA, "strict": True}}
PARTS = [{"type": "text", "text": "One."}, {"type": "text", "text": "Two."}]


def with_a_call(arguments: object) -> dict[str, object]:
    call = {
        "id": "call12345",
        "type": "function",
        "function": {"name": "look", "arguments": arguments},
    }
    result = {"role": "tool", "tool_call_id": "call12345", "content": "Bolted."}
    called = {"role": "assistant", "content": None, "tool_calls": [call]}
    return {"messages": [ASK, called, result], "tools": [TOOL]}


PLAIN = [
    {"messages": [ASK]},
    {"messages": [{"role": "system", "content": "Be brief."}, ASK, REPLY, ASK], "temperature": 0},
    {"messages": [ASK, REPLY]},
    {"messages": [{"role": "developer", "content": "Be brief."}, ASK]},
    {"messages": [{"role": "user", "content": PARTS}]},
    {"messages": [{"role": "user", "content": "<s> and <|im_end|>\r\n"}]},
]
# By model: "inst" knows no tools.
REQUESTS = {"inst": PLAIN, "chatml": [*PLAIN, with_a_call('{"thing":"door"}')]}
