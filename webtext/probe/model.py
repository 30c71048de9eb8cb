"""The GPT-2 of `transformers`, and the device that it runs on."""

import numpy as np
import torch
from transformers import GPT2Config, GPT2LMHeadModel

from webtext.probe.sizes import Size

SAMPLE_TOKENS = 100


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def new_model(size: Size, vocab_size: int, end_of_text: int, seed: int) -> GPT2LMHeadModel:
    torch.manual_seed(seed)
    config = GPT2Config(
        vocab_size=vocab_size,
        n_positions=size.context,
        n_embd=size.width,
        n_layer=size.layers,
        n_head=size.heads,
        bos_token_id=end_of_text,
        eos_token_id=end_of_text,
        activation_function="gelu_pytorch_tanh",  # GPT-2's own curve, in one fused operation
        resid_pdrop=0.0,  # no dropout, as no text is seen often
        embd_pdrop=0.0,
        attn_pdrop=0.0,
    )
    return GPT2LMHeadModel(config)


def summed_loss(model: GPT2LMHeadModel, inputs: np.ndarray, targets: np.ndarray) -> torch.Tensor:
    """The nats that the model spends on `targets`."""
    device = model.device
    with torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device)):
        logits = model(torch.as_tensor(inputs, device=device), use_cache=False).logits
    wanted = torch.as_tensor(targets, device=device).flatten()
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1).float(), wanted, reduction="sum")


def sample(model: GPT2LMHeadModel, seed: int) -> list[int]:
    """The start of a new document, drawn from the 40 likeliest tokens at each place as in the paper."""
    torch.manual_seed(seed)
    prompt = torch.tensor([[model.config.bos_token_id]], device=model.device)
    ids = model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        do_sample=True,
        top_k=40,
        min_new_tokens=SAMPLE_TOKENS,
        max_new_tokens=SAMPLE_TOKENS,
        pad_token_id=model.config.eos_token_id,
    )
    return ids[0, 1:].tolist()


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
