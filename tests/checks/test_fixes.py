"""Each fix that can be applied to a folder is applied as it is worded, and checked again."""

import json

import pytest
from tokenizers import AddedToken, Tokenizer, decoders, normalizers, pre_tokenizers

import explorer
from explorer.checks.registry import Checklist
from explorer.checks.tokenizer import in_transformers
from tests.model_cases import model_folder


def library(change):
    """An edit of tokenizer.json through the tokenizers library."""

    def edit(folder):
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        change(tokenizer)
        tokenizer.save(str(folder / "tokenizer.json"))

    return edit


def stored(name, change):
    def edit(folder):
        content = json.loads((folder / name).read_bytes())
        change(content)
        (folder / name).write_text(json.dumps(content))

    return edit


def setting(name, **values):
    return stored(name, lambda file: file.update(values))


def config(**values):
    return setting("tokenizer_config.json", **values)


def last_added(**values):
    return stored("tokenizer.json", lambda file: file["added_tokens"][-1].update(values))


def model(**values):
    return stored("tokenizer.json", lambda file: file["model"].update(values))


def template(old, new):
    def edit(folder):
        path = folder / "chat_template.jinja"
        assert old in path.read_text("utf-8")
        path.write_text(path.read_text("utf-8").replace(old, new, 1), "utf-8")

    return edit


def both(*edits):
    return lambda folder: [edit(folder) for edit in edits]


def adding(content, **settings):
    edit = library(lambda tokenizer: tokenizer.add_tokens([AddedToken(content, **settings)]))
    return both(edit, lambda folder: (folder / "config.json").unlink(missing_ok=True))


@library
def prepend_everywhere(tokenizer):
    steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Sequence(steps), None


@library
def prepend_once(tokenizer):
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)


def rename_extra(file):
    file["additional_special_tokens"] = file.pop("extra_special_tokens")


def unchanged(folder):
    pass


CHAT, SPACES = "sound-chat", "sound-split-on-space"
END, TAG = "{{- m.content + '<|im_end|>' }}", "{%- endgeneration %}"
LOOP, PROMPT = "in messages %}", "'<|im_start|>assistant\\n'"
NO_SYSTEM = "in messages if m.role != 'system' %}"
# The code, the folder, its damage, the words of the fix, and that fix.
FIXES = [
    (
        "added-token-gains-space",
        SPACES,
        both(prepend_everywhere, adding("Zorvax", normalized=False)),
        'Metaspace(prepend_scheme="first", split=False), and no Prepend',
        prepend_once,
    ),
    (
        "special-split",
        SPACES,
        both(prepend_everywhere, adding("Zorvax", normalized=True)),
        "normalized=False. Put the word-start mark only before the whole text",
        both(last_added(normalized=False), prepend_once),
    ),
    (
        "special-split",
        CHAT,
        last_added(single_word=True),
        "single_word=False",
        last_added(single_word=False),
    ),
    (
        "added-token-splits-words",
        "added-token-breaks-words",
        unchanged,
        "single_word=True",
        last_added(single_word=True),
    ),
    (
        "special-strips-whitespace",
        CHAT,
        last_added(rstrip=True),
        "rstrip=False",
        last_added(rstrip=False),
    ),
    (
        "tool-marker-special",
        CHAT,
        adding("<tool_call>", special=True),
        "special=False",
        last_added(special=False),
    ),
    (
        "stored-truncation",
        CHAT,
        library(lambda tokenizer: tokenizer.enable_truncation(5)),
        "no_truncation()",
        library(Tokenizer.no_truncation),
    ),
    (
        "stored-padding",
        CHAT,
        library(Tokenizer.enable_padding),
        "no_padding()",
        library(Tokenizer.no_padding),
    ),
    ("stored-dropout", CHAT, model(dropout=0.1), "dropout to null", model(dropout=None)),
    (
        "missing-decoder",
        CHAT,
        setting("tokenizer.json", decoder=None),
        "decoders.ByteLevel()",
        library(lambda tokenizer: setattr(tokenizer, "decoder", decoders.ByteLevel())),
    ),
    (
        "unreachable-token",
        CHAT,
        stored("tokenizer.json", lambda file: [file["model"]["merges"].pop() for _ in range(3)]),
        "ignore_merges",
        model(ignore_merges=True),
    ),
    (
        "pad-is-eos",
        CHAT,
        config(pad_token="<|im_end|>"),
        "a token of its own",
        config(pad_token="<|pad|>"),
    ),
    (
        "beyond-model-vocab",
        CHAT,
        setting("config.json", vocab_size=353),
        "resize_token_embeddings(354)",
        setting("config.json", vocab_size=354),
    ),
    (
        "eos-not-a-stop",
        CHAT,
        config(eos_token="<|endoftext|>"),
        "Add 350 to eos_token_id",
        setting("generation_config.json", eos_token_id=[352, 350]),
    ),
    (
        "turn-end-not-eos",
        CHAT,
        both(
            config(eos_token="<|endoftext|>"), setting("generation_config.json", eos_token_id=350)
        ),
        "Add 352 to eos_token_id in generation_config.json, and make it the eos_token",
        both(
            config(eos_token="<|im_end|>"),
            setting("generation_config.json", eos_token_id=[350, 352]),
        ),
    ),
    (
        "stop-not-trained",
        CHAT,
        template(END + TAG, "{{- m.content }}" + TAG + "{{- '<|im_end|>' }}"),
        "Move {% endgeneration %} to just after “<|im_end|>”",
        template(TAG + "{{- '<|im_end|>' }}", "{{- '<|im_end|>' }}" + TAG),
    ),
    (
        "generation-prompt-mismatch",
        CHAT,
        template(PROMPT, "'<|im_start|>bot\\n'"),
        "exactly what comes before a reply",
        template("'<|im_start|>bot\\n'", PROMPT),
    ),
    (
        "message-dropped",
        CHAT,
        template(LOOP, NO_SYSTEM),
        "raise_exception",
        template(NO_SYSTEM, LOOP + "{{- raise_exception('No.') if m.role == 'system' else '' }}"),
    ),
    (
        "byte-order-mark",
        CHAT,
        template("{%- for", "\ufeff{%- for"),
        "without a BOM",
        template("\ufeff", ""),
    ),
    (
        "does-not-load",
        CHAT,
        config(tokenizer_class="TokenizersBackend"),
        "Set tokenizer_class to PreTrainedTokenizerFast",
        config(tokenizer_class="PreTrainedTokenizerFast"),
    ),
    (
        "does-not-load",
        CHAT,
        config(extra_special_tokens=["<|im_start|>"]),
        "Rename extra_special_tokens to additional_special_tokens",
        stored("tokenizer_config.json", rename_extra),
    ),
    (
        "stack-mismatch",
        "class-overrides-tokenizer-json",
        unchanged,
        "tokenizer_class to PreTrainedTokenizerFast",
        config(tokenizer_class="PreTrainedTokenizerFast"),
    ),
]


@pytest.mark.parametrize(
    ("code", "name", "damage", "words", "fix"), FIXES, ids=[f[0] for f in FIXES]
)
def test_a_fix_leaves_nothing_to_find(code, name, damage, words, fix, tmp_path, monkeypatch):
    if code in ("does-not-load", "stack-mismatch"):
        pytest.importorskip("transformers", minversion="5")  # These cases are told as 5 sees them.
    if code not in in_transformers.CHECKS:  # They take most of the time.
        monkeypatch.setattr(in_transformers, "CHECKS", Checklist())
    folder = model_folder(name, tmp_path)
    damage(folder)
    assert words in next(one.fix for one in explorer.check(folder) if one.code == code)
    fix(folder)
    report = explorer.check(folder)
    assert code in report.passed
    assert report.status(strict=True) == 0, report
