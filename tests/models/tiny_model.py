"""A made-up Llama with random weights and one token a byte, in the layout of a hub repository."""

import json

import gguf
import numpy as np

CONTROLS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
TEMPLATE = (
    "{% for m in messages %}{{ '<|im_start|>' + m['role'] + '\n' + m['content'] + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
HEADS, KV_HEADS, LAYERS, THETA, EPSILON = 4, 2, 2, 500.0, 1e-5


def write_model(folder, *, width=64, stored="F32", **changes):
    """Returns the weights. Token n is the byte n; the control tokens and one merge follow."""
    folder.mkdir(parents=True, exist_ok=True)
    characters = gguf.vocab.bytes_to_unicode()
    tokens = [characters[byte] for byte in range(256)] + [*CONTROLS, "~~"]
    weights = _random_weights(width, len(tokens))
    config = {
        "model_type": "llama",
        "hidden_size": width,
        "intermediate_size": 2 * width,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KV_HEADS,
        "max_position_embeddings": 8192,
        "rms_norm_eps": EPSILON,
        "rope_theta": THETA,
        "vocab_size": len(tokens),
    }
    steps = [{"type": "Digits", "individual_digits": True}, {"type": "ByteLevel", "use_regex": True}]
    tokenizer = {
        "added_tokens": [{"id": tokens.index(c), "content": c, "special": True} for c in CONTROLS],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "model": {"type": "BPE", "vocab": {t: n for n, t in enumerate(tokens)}, "merges": [["~", "~"]]},
    }
    settings = {"bos_token": CONTROLS[1], "eos_token": {"content": CONTROLS[2]}, "chat_template": TEMPLATE}
    for name, value in (
        ("config", config | changes),
        ("tokenizer", tokenizer),
        ("tokenizer_config", settings),
    ):
        (folder / f"{name}.json").write_text(json.dumps(value))

    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in weights.items():
        forms = {"F32": values, "F16": values.astype("<f2"), "BF16": (values.view("<u4") >> 16).astype("<u2")}
        offsets = [len(data), len(data) + forms[stored].nbytes]
        header[name] = {"dtype": stored, "shape": values.shape, "data_offsets": offsets}
        data += forms[stored].tobytes()
    encoded = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(encoded).to_bytes(8, "little") + encoded + data)
    return weights


def _random_weights(width, vocabulary):
    kv_width = width // HEADS * KV_HEADS
    layer = {
        "input_layernorm": (width,),
        "self_attn.q_proj": (width, width),
        "self_attn.k_proj": (kv_width, width),
        "self_attn.v_proj": (kv_width, width),
        "self_attn.o_proj": (width, width),
        "post_attention_layernorm": (width,),
        "mlp.gate_proj": (2 * width, width),
        "mlp.up_proj": (2 * width, width),
        "mlp.down_proj": (width, 2 * width),
    }
    shapes = {
        "model.embed_tokens": (vocabulary, width),
        "model.norm": (width,),
        "lm_head": (vocabulary, width),
    }
    shapes |= {f"model.layers.{n}.{name}": shape for n in range(LAYERS) for name, shape in layer.items()}
    random = np.random.default_rng(7)
    return {
        f"{name}.weight": random.normal(len(shape) == 1, 0.25, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def next_token_scores(weights, tokens):
    """Llama's forward pass on the original layout, to compare llama.cpp with."""

    def norm(x, name):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + EPSILON) * weights[f"{name}.weight"]

    def project(x, name):
        return x @ weights[f"{name}.weight"].T

    def split(x, heads):
        return x.reshape(len(tokens), heads, -1).swapaxes(0, 1).repeat(HEADS // heads, axis=0)

    def rotate(x):
        a, b = np.split(x, 2, axis=-1)
        angles = np.outer(np.arange(len(tokens)), THETA ** -(np.arange(a.shape[-1]) / a.shape[-1]))
        return np.concatenate(
            [a * np.cos(angles) - b * np.sin(angles), b * np.cos(angles) + a * np.sin(angles)], -1
        )

    x = weights["model.embed_tokens.weight"][tokens]
    for layer in (f"model.layers.{n}" for n in range(LAYERS)):
        h = norm(x, f"{layer}.input_layernorm")
        q = rotate(split(project(h, f"{layer}.self_attn.q_proj"), HEADS))
        k = rotate(split(project(h, f"{layer}.self_attn.k_proj"), KV_HEADS))
        v = split(project(h, f"{layer}.self_attn.v_proj"), KV_HEADS)
        attention = np.tril(np.exp(q @ k.swapaxes(1, 2) / np.sqrt(q.shape[-1])))
        mixed = (attention / attention.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(x.shape)
        x = x + project(mixed, f"{layer}.self_attn.o_proj")
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate = project(h, f"{layer}.mlp.gate_proj")
        x = x + project(
            gate / (1 + np.exp(-gate)) * project(h, f"{layer}.mlp.up_proj"), f"{layer}.mlp.down_proj"
        )
    return project(norm(x[-1], "model.norm"), "lm_head")
