"""The models on offer, and how long each trains."""

from typing import NamedTuple

MOST_EPOCHS = 4  # beyond this a model learns a small corpus by heart


class Size(NamedTuple):
    layers: int
    width: int
    heads: int
    context: int
    batch_size: int  # windows in one optimizer step
    micro_batch: int  # windows in one forward pass; the gradients of several add up to a batch
    learning_rate: float
    operations: float  # the budget for training, in floating-point operations
    validation_bytes: int  # text to score at the end; in bytes, so that all tokenizers get the same

    @property
    def step_tokens(self) -> int:
        return self.batch_size * self.context

    def default_steps(self, vocab_size: int, train_tokens: int) -> int:
        """Steps within the budget. A weight costs 6 operations a token: 2 forward and 4 backward."""
        weights = self.width * (vocab_size + self.layers * (12 * self.width + self.context))
        tokens = min(self.operations / (6 * weights), MOST_EPOCHS * train_tokens)
        return max(1, int(tokens / self.step_tokens))


SIZES = {
    "tiny": Size(2, 64, 2, 128, 8, 8, 3e-3, 5e12, 500_000),
    "small": Size(4, 128, 4, 256, 8, 8, 1.5e-3, 3e13, 2_000_000),
    "medium": Size(6, 384, 6, 1024, 64, 8, 1e-3, 1e17, 20_000_000),
    "gpt2": Size(12, 768, 12, 1024, 512, 8, 6e-4, 2e18, 40_000_000),
}
