import json

import gguf
import numpy as np
import pytest
from langchain_core.messages import HumanMessage
from tiny_model import next_token_scores, write_model

from threadframe._errors import ModelError
from threadframe._models.local.chat import LocalChat
from threadframe._models.local.gguf_conversion import convert


@pytest.mark.parametrize("layout", ["llama", "smollm3"])
def test_llama_cpp_continues_a_text_as_the_original_weights_do(tmp_path, layout):
    # 48 columns do not fill Q8_0's blocks, so most weights stay exact and rounding cannot flip a choice.
    weights = write_model(tmp_path / "tiny", width=48, model_type=layout)
    tokens = [257, *"user\n재고 3".encode(), 258, 10, 257, *b"assistant\n"]
    for _ in range(6):
        tokens.append(ord("a") + int(next_token_scores(weights, tokens)[ord("a") : ord("z") + 1].argmax()))
    chat = LocalChat(source=str(tmp_path / "tiny"), folder=tmp_path / "cache", threads=1)
    reply = chat.invoke([HumanMessage("재고 3")], grammar="root ::= [a-z]{6}")
    chat.close()
    assert reply.text == bytes(tokens[-6:]).decode()


@pytest.mark.parametrize("stored", ["F32", "F16", "BF16"])
def test_matrices_are_quantised_and_progress_reaches_the_end(tmp_path, stored):
    weights, events = write_model(tmp_path, stored=stored), []
    convert(tmp_path, tmp_path, "tiny", events.append)
    tensor = next(
        t for t in gguf.GGUFReader(tmp_path / "model-q8_0.gguf").tensors if t.name == "blk.1.ffn_up.weight"
    )
    assert tensor.tensor_type == gguf.GGMLQuantizationType.Q8_0
    restored = gguf.dequantize(tensor.data, tensor.tensor_type)
    np.testing.assert_allclose(restored, weights["model.layers.1.mlp.up_proj.weight"], atol=0.01)
    assert events[-1].done == events[-1].total


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model_type": "qwen3"}, "qwen3 layout"),
        ({"rope_scaling": {"rope_type": "llama3"}}, "rotary"),
        ({"model_type": "smollm3", "no_rope_layers": [0, 1]}, "without positions"),
        ({"attention_bias": True}, "bias"),
        ({"num_hidden_layers": 3}, "missing"),
        ({"vocab_size": 5}, "cannot be read"),
    ],
)
def test_a_model_that_would_come_out_wrong_is_refused(tmp_path, change, words):
    write_model(tmp_path, **change)
    with pytest.raises(ModelError, match=words):
        convert(tmp_path, tmp_path, "tiny", lambda _: None)
    assert not [*tmp_path.glob("*.gguf"), *tmp_path.glob("*.partial")]


def test_a_large_model_gets_four_bits_but_for_its_vocabulary(tmp_path, monkeypatch):
    write_model(tmp_path)
    monkeypatch.setattr("threadframe._models.local.gguf_conversion.FOUR_BITS_FROM_WEIGHTS", 1_000)
    file = convert(tmp_path, tmp_path, "tiny", lambda _: None)
    kinds = {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(file).tensors}
    assert (file.name, kinds["blk.1.ffn_up.weight"], kinds["token_embd.weight"]) == (
        "model-q4_0.gguf",
        "Q4_0",
        "Q8_0",
    )


def test_an_unknown_tokenizer_is_refused(tmp_path):
    write_model(tmp_path)
    tokenizer = json.loads((tmp_path / "tokenizer.json").read_text())
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer | {"pre_tokenizer": {"type": "Metaspace"}}))
    with pytest.raises(ModelError, match="tokenizer"):
        convert(tmp_path, tmp_path, "tiny", lambda _: None)


def test_cut_weights_are_refused(tmp_path):
    write_model(tmp_path)
    file = tmp_path / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-10])
    with pytest.raises(ModelError, match="cut short"):
        convert(tmp_path, tmp_path, "tiny", lambda _: None)


def test_an_interrupted_conversion_leaves_no_file(tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    write_model(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        convert(tmp_path, tmp_path, "tiny", interrupt)
    assert not [*tmp_path.glob("*.gguf"), *tmp_path.glob("*.partial")]
