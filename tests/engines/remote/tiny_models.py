"""Two tiny models with random weights, each as a checkpoint's folder and as a GGUF to serve."""

import json
from pathlib import Path

import gguf
import numpy as np
from gguf import TokenType
from tokenizers import Tokenizer, decoders, normalizers, processors

from tests.engines import ggufs
from tests.model_cases import model_folder

WIDTH, CONTEXT = 32, 4096
# Like SmolLM2's, it has a default system prompt. Like Qwen's, it writes tools and calls.
CHATML = """\
{%- if messages[0].role != 'system' %}{{ '<|im_start|>system\\nBe kind.<|im_end|>\\n' }}{% endif %}
{%- if tools %}{{ '<|im_start|>system\\n' }}
  {%- for tool in tools %}{{ tool | tojson + '\\n' }}{% endfor %}{{ '<|im_end|>\\n' }}
{%- endif %}
{%- for message in messages %}
  {{- '<|im_start|>' + message.role + '\\n' + (message.content or '') }}
  {%- for call in message.tool_calls or [] %}
    {{- '<tool_call>\\n{"name": "' + call.function.name + '", "arguments": ' }}
    {{- call.function.arguments | tojson + '}\\n</tool_call>' }}
  {%- endfor %}
  {{- '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"""
# It writes BOS itself, as Llama's and Mistral's do.
INST = """\
{{- bos_token }}
{%- for message in messages %}
  {%- if message.role == 'assistant' %}{{ message.content + eos_token }}
  {%- else %}{{ '[INST] ' + message.content + ' [/INST]' }}{% endif %}
{%- endfor %}"""
# By name: the case whose tokenizer it has, and its template.
MODELS = {"chatml": ("sound-chat", CHATML), "inst": ("sound-split-on-space", INST)}
# What follows FROM in each one's Modelfile. Ollama does not use the GGUF's Jinja.
MODELFILES = {
    "chatml": '''PARAMETER stop <|im_start|>
TEMPLATE """{{ range .Tools }}<|im_start|>tool
{{ .Function.Name }}<|im_end|>
{{ end }}
{{- range $i, $_ := .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}
{{- range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{- end }}
{{- if gt (len (slice $.Messages $i)) 1 }}<|im_end|>
{{ else if ne .Role "assistant" }}<|im_end|>
<|im_start|>assistant
{{ end }}{{ end }}"""''',
    "inst": "",
}


def checkpoint(name: str, parent: Path) -> Path:
    case, template = MODELS[name]
    folder = model_folder(case, parent)
    (folder / "chat_template.jinja").write_text(template)
    if name == "inst":  # As Llama 2's, whose ids llama.cpp follows.
        library = Tokenizer.from_file(str(folder / "tokenizer.json"))
        spaces = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        library.normalizer, library.pre_tokenizer = normalizers.Sequence(spaces), None
        library.decoder = decoders.Sequence([library.decoder, decoders.Strip(" ", 1)])
        library.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 1)])
        library.save(str(folder / "tokenizer.json"))
    return folder


def write_gguf(name: str, parent: Path) -> Path:
    description = json.loads((checkpoint(name, parent) / "tokenizer.json").read_bytes())
    added = {token["content"]: token["id"] for token in description["added_tokens"]}
    ids = description["model"]["vocab"] | added
    writer = gguf.GGUFWriter(parent / f"{name}.gguf", "llama")
    if name == "inst":
        ggufs.spm(writer)
    else:
        pieces = sorted(ids, key=ids.get)
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre("gpt-2")
        writer.add_token_list(pieces)
        writer.add_token_types(
            [TokenType.CONTROL if p in added else TokenType.NORMAL for p in pieces]
        )
        writer.add_token_merges([" ".join(merge) for merge in description["model"]["merges"]])
        writer.add_bos_token_id(ids["<|endoftext|>"])
        writer.add_eos_token_id(ids["<|im_end|>"])
    writer.add_add_bos_token(name == "inst")
    writer.add_chat_template(MODELS[name][1])
    _add_one_layer(writer, len(ids))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return parent / f"{name}.gguf"


def _add_one_layer(writer: gguf.GGUFWriter, tokens: int) -> None:
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_head_count_kv(1)
    writer.add_rope_dimension_count(WIDTH)
    writer.add_layer_norm_rms_eps(1e-5)
    shapes = {"token_embd": (tokens, WIDTH), "output_norm": (WIDTH,)}
    shapes |= {f"blk.0.{name}_norm": (WIDTH,) for name in ("attn", "ffn")}
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        shapes[f"blk.0.{name}"] = (WIDTH, WIDTH)
    chance = np.random.default_rng(0)
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", chance.normal(0, 0.1, shape).astype(np.float32))
