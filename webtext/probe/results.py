"""probe.json, and the same results as text."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from webtext.terminal import printable

BAR_WIDTH = 40


class Score(Struct):
    name: str
    documents: int
    bytes: int
    tokens: int
    bits_per_byte: float
    unigram_bits_per_byte: float


class Point(Struct):
    step: int
    train_loss: float | None  # nats a token, over the steps since the last point
    validation_bits_per_byte: float  # on the start of the split


class Results(Struct, kw_only=True):
    version: int = 1
    size: str
    seed: int
    device: str
    parameters: int
    steps: int
    tokens: int
    epochs: float
    seconds: float
    scores: list[Score]
    curve: list[Point]
    sample: str


def describe(results: Results) -> Iterator[str]:
    yield (
        f"{results.size}: {results.parameters:,} parameters, {results.steps:,} steps,"
        f" {results.tokens:,} tokens ({results.epochs:.2g} epochs),"
        f" {results.seconds:,.0f} s on {results.device}"
    )
    yield f"\n{'step':>7}  train loss  validation bits per byte, first documents"
    highest = max(point.validation_bits_per_byte for point in results.curve)
    for point in results.curve:
        loss = "" if point.train_loss is None else f"{point.train_loss:.3f}"
        bar = "#" * round(BAR_WIDTH * point.validation_bits_per_byte / highest)
        yield f"{point.step:>7,}  {loss:>10}  {point.validation_bits_per_byte:.3f} {bar}"
    yield f"\nsample: {printable(results.sample)}\n"
    yield from score_table(results.scores)


def score_table(scores: Sequence[Score]) -> Iterator[str]:
    yield "bits per byte  unigram   change  documents        bytes  text"
    for score in scores:
        change = score.bits_per_byte / score.unigram_bits_per_byte - 1
        yield (
            f"{score.bits_per_byte:>13.3f}  {score.unigram_bits_per_byte:>7.3f}  {change:>+7.1%}"
            f"  {score.documents:>9,}  {score.bytes:>11,}  {printable(score.name)}"
        )
