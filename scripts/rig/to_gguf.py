"""Download a small dense Llama, Granite or SmolLM3 chat model and write it as a Q8_0 GGUF.

usage: to_gguf.py HUB_NAME OUT.gguf        (needs: gguf, huggingface_hub, numpy)
"""

import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download

Config = dict[str, Any]

# model_type in config.json -> (GGUF architecture, pre-tokenizer)
FAMILIES = {"llama": ("llama", "smollm"), "granitemoehybrid": ("granite", "dbrx"), "smollm3": ("smollm3", "smaug-bpe")}
LAYER_TENSORS = {
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
    "shared_mlp.output_linear": "ffn_down",
}
OTHER_TENSORS = {"model.embed_tokens": "token_embd", "model.norm": "output_norm", "lm_head": "output"}


def read_bf16(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    raw = np.memmap(path, dtype=np.uint8, mode="r")
    (size,) = struct.unpack("<Q", raw[:8].tobytes())
    header = json.loads(raw[8 : 8 + size].tobytes())
    header.pop("__metadata__", None)
    for name, info in header.items():
        if info["dtype"] != "BF16":
            sys.exit(f"{name}: expected BF16 weights, found {info['dtype']}")
        start, end = (8 + size + offset for offset in info["data_offsets"])
        widened = raw[start:end].view(np.uint16).astype(np.uint32) << 16
        yield name.removesuffix(".weight"), widened.view(np.float32).reshape(info["shape"])


def interleave_rotary(weight: np.ndarray, heads: int) -> np.ndarray:
    """The hub stores each head as two halves; llama.cpp rotates adjacent pairs."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def gguf_tensors(folder: Path, config: Config) -> Iterator[tuple[str, np.ndarray]]:
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    for name, weight in (pair for shard in sorted(folder.glob("model*.safetensors")) for pair in read_bf16(shard)):
        if name in OTHER_TENSORS:
            yield OTHER_TENSORS[name], weight
            continue
        _, _, layer, part = name.split(".", 3)
        if part == "shared_mlp.input_linear":
            gate, up = np.split(weight, 2)
            yield f"blk.{layer}.ffn_gate", gate
            yield f"blk.{layer}.ffn_up", up
            continue
        target = LAYER_TENSORS[part]
        yield f"blk.{layer}.{target}", interleave_rotary(weight, heads[target]) if target in heads else weight


def add_shape(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    if "logits_scaling" in config:
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path, config: Config, pre: str) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokens = [f"[PAD{i}]" for i in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for text, i in tokenizer["model"]["vocab"].items():
        tokens[i], kinds[i] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    template = folder / "chat_template.jinja"
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    writer.add_chat_template(template.read_text() if template.exists() else settings["chat_template"])


def convert(folder: Path, name: str, out: Path) -> None:
    config = json.loads((folder / "config.json").read_text())
    architecture, pre = FAMILIES[config["model_type"]]
    partial = out.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, architecture)
    writer.add_name(name)
    add_shape(writer, config)
    add_vocabulary(writer, folder, config, pre)
    q8 = gguf.GGMLQuantizationType.Q8_0
    for tensor, weight in gguf_tensors(folder, config):
        if weight.ndim == 1:
            writer.add_tensor(f"{tensor}.weight", weight)
        else:
            writer.add_tensor(f"{tensor}.weight", gguf.quants.quantize(weight, q8), raw_dtype=q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.rename(out)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    hub_name = sys.argv[1]
    files = ["config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja", "model*.safetensors"]
    convert(Path(snapshot_download(hub_name, allow_patterns=files)), hub_name.split("/")[-1], Path(sys.argv[2]))
