"""The model against section 2.3 of the GPT-2 paper, and the arithmetic of training and scoring."""

import math

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the environment of scripts/test-probe.sh")
pytest.importorskip("transformers", reason="needs the environment of scripts/test-probe.sh")

from webtext.probe import model as module  # noqa: E402
from webtext.probe.model import new_model  # noqa: E402
from webtext.probe.scoring import model_nats  # noqa: E402
from webtext.probe.sizes import SIZES  # noqa: E402
from webtext.probe.training import train  # noqa: E402

SIZE = SIZES["tiny"]._replace(context=16)


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    monkeypatch.setattr(module, "_has_bfloat16", lambda device: False)


@pytest.fixture
def model():
    model = new_model(SIZE, 50, 49, seed=0)
    for weights in model.parameters():  # so that no layer norm is like another, and context matters
        weights.data += 0.2 * torch.randn_like(weights)
    return model


def test_the_largest_size_is_the_papers_smallest():
    with torch.device("meta"):
        model = new_model(SIZES["gpt2"], 50257, 50256, seed=0)
    assert (len(model.transformer.h), model.transformer.wpe.weight.shape) == (12, (1024, 768))
    assert model.num_parameters() == 124_439_808  # as released
    assert SIZES["gpt2"].batch_size == 512


def test_layer_norm_comes_before_each_sub_block_and_after_the_last(model):
    body, ids = model.transformer, torch.randint(50, (2, 16))
    state = body.wte(ids) + body.wpe.weight
    for block in body.h:
        parts = block.attn.c_attn(block.ln_1(state)).unflatten(-1, (3, SIZE.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = torch.nn.functional.scaled_dot_product_attention(*parts, is_causal=True)
        state = state + block.attn.c_proj(mixed.transpose(1, 2).flatten(2))
        state = state + block.mlp(block.ln_2(state))
    torch.testing.assert_close(model(ids).logits, body.ln_f(state) @ body.wte.weight.T, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("layers", [2, 12])
def test_residual_weights_start_scaled_by_the_root_of_their_number(layers):
    for block in new_model(SIZE._replace(layers=layers), 50, 49, seed=0).transformer.h:
        for inner, residual in ((block.attn.c_attn, block.attn.c_proj), (block.mlp.c_fc, block.mlp.c_proj)):
            assert inner.weight.std().item() == pytest.approx(0.02, rel=0.05)
            assert residual.weight.std().item() == pytest.approx(0.02 / math.sqrt(2 * layers), rel=0.05)


def test_accumulated_steps_equal_whole_ones():
    batches = [(run[:, :-1], run[:, 1:]) for run in np.random.default_rng(0).integers(0, 50, (6, 8, 17))]
    whole, accumulated = (new_model(SIZE, 50, 49, seed=0) for _ in range(2))
    losses = list(train(whole, batches, SIZE._replace(micro_batch=8), 6))
    assert list(train(accumulated, batches, SIZE._replace(micro_batch=3), 6)) == pytest.approx(
        losses, rel=1e-5
    )
    torch.testing.assert_close(accumulated.state_dict(), whole.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("length", [2, 16, 17, 18, 49, 100])
def test_every_token_but_the_first_is_scored_once(model, length):
    tokens = np.random.default_rng(length).integers(0, 50, length, np.uint16)
    expected = 0.0
    for place in range(1, length):
        before = torch.tensor([tokens[(place - 1) // 16 * 16 : place].tolist()])
        expected -= model(before).logits[0, -1].log_softmax(0)[int(tokens[place])].item()
    assert model_nats(model, tokens, micro_batch=3) == pytest.approx(expected, rel=1e-5)
