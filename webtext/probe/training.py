"""The training loop."""

import math
import sys
import time
from collections.abc import Iterator

import torch
from transformers import GPT2LMHeadModel

from webtext.loader import Loader, TokenStream
from webtext.pipeline.corpus.dataset import Dataset
from webtext.probe.model import summed_loss
from webtext.probe.sizes import Size
from webtext.schemas.errors import UsageError, WebtextError

SECONDS_BETWEEN_REPORTS = 10


def require_one_step(stream: TokenStream, size: Size) -> None:
    if len(stream) <= size.step_tokens:
        raise UsageError(
            f"the train split of {stream.dataset.folder} has {len(stream):,} tokens,"
            f" and one step of this --size takes {size.step_tokens + 1:,}"
        )


def batches(dataset: Dataset, size: Size, steps: int, seed: int) -> Loader:
    """No epoch is shorter than a step, so there are enough."""
    return Loader(dataset.folder, context=size.context, batch_size=size.batch_size, epochs=steps, seed=seed)


def train(model: GPT2LMHeadModel, loader: Loader, size: Size, steps: int) -> Iterator[float]:
    """Takes `steps` steps of AdamW, and yields each one's loss in nats a token."""
    matrices = [weights for weights in model.parameters() if weights.dim() > 1]
    vectors = [weights for weights in model.parameters() if weights.dim() == 1]
    groups = [{"params": matrices, "weight_decay": 0.1}, {"params": vectors, "weight_decay": 0.0}]
    optimizer = torch.optim.AdamW(groups, size.learning_rate, betas=(0.9, 0.95), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: learning_rate_share(step, steps))
    started = reported = time.monotonic()
    for step in range(steps):
        inputs, targets = loader[step]
        loss = torch.zeros((), device=model.device)
        for start in range(0, len(inputs), size.micro_batch):
            part = slice(start, start + size.micro_batch)
            share = summed_loss(model, inputs[part], targets[part]) / targets.size
            share.backward()
            loss += share.detach()
        if not math.isfinite(nats := loss.item()):
            raise WebtextError(f"training diverged at step {step + 1}: try another --seed")
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        if (now := time.monotonic()) - reported >= SECONDS_BETWEEN_REPORTS:
            reported, minutes = now, (now - started) / (step + 1) * (steps - step - 1) / 60
            print(f"step {step + 1:,} of {steps:,}: loss {nats:.3f}, {minutes:.1f} min left", file=sys.stderr)
        yield nats


def learning_rate_share(step: int, steps: int) -> float:
    """Rises over the first twentieth of the steps, holds, and falls over the second half."""
    return min((step + 1) / math.ceil(steps / 20), 1.0, 2 * (steps - step) / steps)
