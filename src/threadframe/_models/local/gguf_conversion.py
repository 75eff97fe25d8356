"""Converts a Llama-layout safetensors model to GGUF, one tensor at a time and without torch."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from threadframe._errors import ModelError
from threadframe._records import Progress

MAX_HEADER_BYTES = 100_000_000
USE_GGUF = "Use a GGUF build of the model instead."
# NumPy has no bfloat16, so those values are read as bits.
STORED_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}

# From about 2.5 billion weights, 8 bits are too slow on a laptop, and 4 bits cost little.
FOUR_BITS_FROM_WEIGHTS = 2_500_000_000
_LAYOUTS = ("llama", "smollm3")
_UNROTATED_EVERY = 4
_THREE_DIGITS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)

_Quant = gguf.GGMLQuantizationType


@dataclass(frozen=True)
class _Tensor:
    """Where one tensor lies in a safetensors file."""

    name: str
    path: Path
    offset: int
    shape: tuple[int, ...]
    stored_type: str

    def read(self) -> NDArray[np.float32]:
        values = np.fromfile(
            self.path, STORED_TYPES[self.stored_type], math.prod(self.shape), offset=self.offset
        )
        if self.stored_type == "BF16":
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32, copy=False).reshape(self.shape)


def check_convertible(folder: Path, name: str) -> None:
    """Raises ModelError if the model in `folder` cannot be converted.

    It needs only the small files, so that a model is refused before its weights are downloaded.
    """
    try:
        _add_metadata(gguf.GGUFWriter(None, "llama"), folder, name)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(f"The configuration of {name} cannot be read ({error!r}). {USE_GGUF}") from error


def convert(
    folder: Path,
    target_folder: Path,
    name: str,
    progress: Callable[[Progress], None],
    quant: _Quant | None = None,
) -> Path:
    """Converts the model in `folder` to a GGUF file in `target_folder`, whole or not at all.

    The caller keeps other writers out.
    """
    check_convertible(folder, name)

    def report(done: int, total: int) -> None:
        progress(Progress(f"Converting {name}", done, total))

    # A fixed name, so that the next try overwrites the gigabytes that a killed one left.
    partial = target_folder / "model.partial"
    writer = gguf.GGUFWriter(partial, _read_json(folder / "config.json")["model_type"])
    try:
        if quant is None:
            weights = sum(math.prod(tensor.shape) for tensor in _list_tensors(folder))
            quant = _Quant.Q4_0 if weights >= FOUR_BITS_FROM_WEIGHTS else _Quant.Q8_0
        config = _add_metadata(writer, folder, name)
        _write_tensors(writer, config, folder, quant, report)
        writer.close()
        return partial.replace(target_folder / f"model-{quant.name.lower()}.gguf")
    except (ValueError, LookupError, TypeError) as error:
        raise ModelError(f"The weights of {name} cannot be converted ({error}). {USE_GGUF}") from error
    finally:
        writer.close()
        partial.unlink(missing_ok=True)


def _read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _unsupported_feature(config: dict[str, Any]) -> str | None:
    """Names a feature of the model with which the converted file would load, and then give nonsense."""
    layout = config.get("model_type")
    rope = config.get("rope_parameters") or {}
    if layout not in _LAYOUTS:
        return f"the {layout} layout"
    if config.get("use_sliding_window"):
        return "sliding attention"
    if layout == "smollm3":
        for layer, rotates in enumerate(config.get("no_rope_layers") or (), 1):
            should_rotate = layer % _UNROTATED_EVERY != 0
            if bool(rotates) != should_rotate:
                return "its own choice of layers without positions"
    if config.get("rope_scaling") or rope.get("rope_type", "default") != "default":
        return "scaled rotary positions"
    if config.get("attention_bias") or config.get("mlp_bias"):
        return "bias terms"
    if config.get("hidden_act", "silu") != "silu":
        return "another activation than SiLU"
    if config.get("quantization_config"):
        return "quantised safetensors"
    return None


def _add_metadata(writer: gguf.GGUFWriter, folder: Path, name: str) -> dict[str, Any]:
    """Gives the writer the model's sizes and tokenizer, and returns the model's configuration."""
    config: dict[str, Any] = _read_json(folder / "config.json")
    if feature := _unsupported_feature(config):
        raise ModelError(f"{name} uses {feature}, which threadframe cannot convert. {USE_GGUF}")
    rope = config.get("rope_parameters") or {}
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    config["num_key_value_heads"] = config.get("num_key_value_heads") or heads
    writer.add_name(name)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(float(rope.get("rope_theta") or config.get("rope_theta") or 10_000))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    _add_tokenizer(writer, folder, name, config)
    return config


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, name: str, config: dict[str, Any]) -> None:
    tokenizer = _read_json(folder / "tokenizer.json")
    settings = _read_json(folder / "tokenizer_config.json")
    tokens = [f"[PAD{token_id}]" for token_id in range(config["vocab_size"])]
    token_types = [gguf.TokenType.UNUSED] * len(tokens)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_pre_tokenizer(tokenizer, name))
    for token, token_id in tokenizer["model"]["vocab"].items():
        tokens[token_id] = token
        token_types[token_id] = gguf.TokenType.NORMAL
    for added in tokenizer.get("added_tokens", []):
        tokens[added["id"]] = added["content"]
        token_types[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_token_list(tokens)
    writer.add_token_types(token_types)
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    for role, add in (("bos_token", writer.add_bos_token_id), ("eos_token", writer.add_eos_token_id)):
        if token := settings.get(role):
            add(tokens.index(token if isinstance(token, str) else token["content"]))
    writer.add_add_bos_token(bool(settings.get("add_bos_token")))

    template_file = folder / "chat_template.jinja"
    template = template_file.read_text("utf-8") if template_file.exists() else settings.get("chat_template")
    if not template:
        raise ModelError(f"{name} has no chat template. Use the model's instruction-tuned version.")
    writer.add_chat_template(template)


def _pre_tokenizer(tokenizer: dict[str, Any], name: str) -> str:
    """Returns llama.cpp's name for the way that this tokenizer splits text.

    llama.cpp knows these only by name, and a wrong one quietly spoils every answer.
    """
    splitter = tokenizer.get("pre_tokenizer") or {}
    steps = splitter.get("pretokenizers", [splitter])
    *before, last = steps
    plain_bpe = tokenizer["model"].get("type") == "BPE" and not tokenizer.get("normalizer")
    byte_level = last.get("type") == "ByteLevel" and last.get("use_regex", True)
    if plain_bpe and byte_level and not last.get("add_prefix_space"):
        if not before:
            return "gpt-2"
        if before == [{"type": "Digits", "individual_digits": True}]:
            return "smollm"
    split = {"type": "Split", "pattern": {"Regex": _THREE_DIGITS}, "behavior": "Isolated", "invert": False}
    if plain_bpe and before == [split] and last.get("type") == "ByteLevel" and not byte_level:
        return "llama-bpe" if tokenizer["model"].get("ignore_merges") else "smaug-bpe"
    raise ModelError(f"{name} uses a tokenizer that threadframe cannot convert. {USE_GGUF}")


def _list_tensors(folder: Path) -> Iterator[_Tensor]:
    for path in sorted(folder.glob("model*.safetensors")):
        with path.open("rb") as file:
            header_bytes = int.from_bytes(file.read(8), "little")
            if header_bytes > MAX_HEADER_BYTES:
                raise ValueError(f"{path.name} is not a safetensors file")
            header = json.loads(file.read(header_bytes))
        for name, entry in header.items():
            if name == "__metadata__" or name.endswith(".inv_freq"):
                continue
            start, end = (8 + header_bytes + offset for offset in entry["data_offsets"])
            if end > path.stat().st_size:
                raise ValueError(f"{path.name} is cut short")
            if entry["dtype"] not in STORED_TYPES:
                raise ValueError(f"{name} is stored as {entry['dtype']}")
            yield _Tensor(name, path, start, tuple(entry["shape"]), entry["dtype"])


def _write_tensors(
    writer: gguf.GGUFWriter,
    config: dict[str, Any],
    folder: Path,
    quant: _Quant,
    report: Callable[[int, int], None],
) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    plan = []
    for tensor in _list_tensors(folder):
        name = names.get_name(tensor.name, try_suffixes=(".weight",))
        if name is None:
            raise ValueError(f"{tensor.name} is no part of the Llama layout")
        in_blocks = len(tensor.shape) == 2 and tensor.shape[1] % gguf.GGML_QUANT_SIZES[quant][0] == 0
        if not in_blocks:
            tensor_type = _Quant.F32
        elif quant == _Quant.Q4_0 and name in ("token_embd.weight", "output.weight"):
            # Every token is chosen through these, so they keep 8 bits.
            tensor_type = _Quant.Q8_0
        else:
            tensor_type = quant
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, tensor_type))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, tensor_type)
        plan.append((tensor, tensor_type, size))
    # Seven matrices and two norms a layer, the embeddings and the last norm.
    if len(plan) < 9 * config["num_hidden_layers"] + 2:
        raise ValueError("some of its tensors are missing")

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    heads = {"q": config["num_attention_heads"], "k": config["num_key_value_heads"]}
    total = sum(size for _, _, size in plan)
    done = 0
    for tensor, tensor_type, size in plan:
        values = tensor.read()
        if match := re.search(r"\.([qk])_proj\.", tensor.name):
            values = _interleave(values, heads[match.group(1)])
        writer.write_tensor_data(gguf.quants.quantize(values, tensor_type))
        done += size
        report(done, total)


def _interleave(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Reorders the rows of a query or key matrix for llama.cpp.

    Transformers rotates a head's two halves against each other; llama.cpp rotates neighbouring rows.
    """
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
