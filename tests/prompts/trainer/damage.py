"""Makes sound rows of ids and labels under any template, and damages them."""

import random

import numpy as np

import explorer

X = -100
WORDS = [
    "the",
    "ferry",
    "Leaves",
    "at",
    "9",
    "x=1;",
    "naïve",
    "user",
    "(so)",
    "it's",
    "é!",
    "\n\nok",
]
TOOL = {
    "type": "function",
    "function": {
        "name": "tide",
        "description": "Looks up the tide.",
        "parameters": {
            "type": "object",
            "properties": {"port": {"type": "string", "description": "Where."}},
            "required": ["port"],
        },
    },
}


def random_chat(chance: random.Random, tools=False, reasoning=False):
    def text():
        return " ".join([chance.choice("ZY9("), *chance.choices(WORDS, k=chance.randint(1, 8))])

    def reply(**fields):
        keys = ["reasoning_content", "thinking"] if reasoning and chance.random() < 0.7 else []
        return {"role": "assistant", **fields, **dict.fromkeys(keys, text())}

    messages = [{"role": "system", "content": text()}] * (chance.random() < 0.4)
    for _ in range(chance.randint(1, 3)):
        messages.append({"role": "user", "content": text()})
        for _ in range(chance.randint(0, 2) if tools else 0):
            arguments = chance.choice([{}, {"port": text()}, {"days": 2, "at": {"a": [1, "b"]}}])
            call = {"type": "function", "function": {"name": "tide", "arguments": arguments}}
            ids = ["abcd12345", "efgh67890"][: chance.choice([1, 1, 2])]
            calls = [call | {"id": id_} for id_ in ids]
            messages.append(reply(content=chance.choice(["", text()]), tool_calls=calls))
            result = {"role": "tool", "name": "tide"}
            messages += [result | {"tool_call_id": id_, "content": text()} for id_ in ids]
        messages.append(reply(content=text()))
    return {"messages": messages} | ({"tools": [TOOL]} if tools else {})


def prepared(tok, chat, template):
    """The chat's ids and labels. None if the template refuses the chat, or has a fault with it."""
    try:
        prompt = explorer.chat(tok, chat, template=template)
    except explorer.ExplorerError:
        return None
    if any(finding.severity == "error" for finding in prompt.findings) or prompt.unchecked:
        return None
    return {"input_ids": prompt.ids, "labels": np.where(prompt.mask, prompt.ids, X).tolist()}


def damaged(tok, row, chance: random.Random):
    """The name of one random damage, and the row with it. None if this row has no place for it."""
    ids, labels = list(row["input_ids"]), list(row["labels"])
    kind = chance.choice(KINDS)
    markers = [at for at, id_ in enumerate(ids) if tok.is_special(id_)]
    trained = [at for at, label in enumerate(labels) if label != X]
    # The first token is never a target, and whitespace at an end is a trainer's choice.
    masked = [at for at in range(1, len(ids)) if labels[at] == X]
    after_markers = {at: tok.decode([ids[at]]) for at in masked if at - 1 in markers}
    headers = [at for at, word in after_markers.items() if word.islower() and word.isalpha()]
    places = {"header": headers, "masked": trained, "label": trained, "trained": masked}
    if not (choices := places.get(kind, markers)):
        return None
    at, word = chance.choice(choices), tok.encode("q")[-1]
    if kind == "lost":
        del ids[at], labels[at]
    elif kind == "doubled":
        ids.insert(at, ids[at]), labels.insert(at, labels[at])
    elif kind == "swapped":
        at = min(at, len(ids) - 2)
        ids[at : at + 2], labels[at : at + 2] = ids[at : at + 2][::-1], labels[at : at + 2][::-1]
    elif kind in ("replaced", "header"):
        others = [id_ for id_ in tok.facts.specials.values() if id_ != ids[at]]
        ids[at] = chance.choice([word, *others]) if kind == "replaced" else word
        labels[at] = X if labels[at] == X else ids[at]
    elif kind == "shifted":
        labels = chance.choice([[*labels[1:], X], [X, *labels[:-1]]])
    elif kind == "mask shifted":
        mask = np.roll(np.not_equal(labels, X), chance.choice([-1, 1]))
        labels = np.where(mask, ids, X).tolist()
    else:
        labels[at] = {"masked": X, "trained": ids[at], "label": ids[at] + 1}[kind]
    changed = {"input_ids": ids, "labels": labels}
    return None if changed == row else (kind, changed)


KINDS = ["lost", "doubled", "swapped", "replaced", "header", "masked", "trained", "label"]
KINDS += ["shifted", "mask shifted"]
