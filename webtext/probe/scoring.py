"""What a model, and the unigram baseline, spend on a run of tokens."""

import numpy as np
import torch
from transformers import GPT2LMHeadModel

from webtext.loader import TokenStream
from webtext.probe.model import summed_loss

UNIGRAM_TOKENS = 200_000_000  # the shards are shuffled, so their start is a fair sample


@torch.no_grad()
def model_nats(model: GPT2LMHeadModel, tokens: np.ndarray, micro_batch: int) -> float:
    """Predicts each token but the first once, in windows of the model's context."""
    context, nats = model.config.n_positions, 0.0
    whole = (len(tokens) - 1) // context * context
    for start in range(0, whole, micro_batch * context):
        run = tokens[start : min(whole, start + micro_batch * context) + 1].astype(np.int64)
        nats += summed_loss(model, run[:-1].reshape(-1, context), run[1:].reshape(-1, context)).item()
    if len(rest := tokens[whole:].astype(np.int64)) > 1:
        nats += summed_loss(model, rest[None, :-1], rest[None, 1:]).item()
    return nats


def unigram_costs(stream: TokenStream) -> np.ndarray:
    """Each id's cost in nats by its frequency alone. Every count starts at one, so all text has a score."""
    counts = np.ones(stream.vocab_size)
    for tokens in stream.read(0, UNIGRAM_TOKENS):
        counts += np.bincount(tokens, minlength=len(counts))
    return np.log(counts.sum() / counts)
