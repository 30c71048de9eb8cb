"""The built-in model for other languages: a weight for each subword, and one for each pair of subwords."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from webtext.kernels.compiling import as_int, inlined, lean_kernel
from webtext.kernels.intrinsics import store_floats
from webtext.kernels.strings import Strings, Texts, strings_from
from webtext.pipeline.common.matching.words import batches
from webtext.pipeline.stages.score.classifier.model import logistic
from webtext.pipeline.stages.score.classifier.style import measure_layout
from webtext.pipeline.stages.score.classifier.subwords import Subwords, prefix_table, split_subwords

LANGUAGES = (
    *("ar", "ast", "bg", "bn", "ca", "cs", "da", "de", "el", "es", "et", "fa", "fi", "fr", "gl", "gu", "he"),
    *("hi", "hr", "hu", "hy", "id", "it", "ja", "ka", "ko", "lt", "lv", "mk", "mn", "mr", "ms", "my", "nl"),
    *("nn", "no", "pl", "pt", "ro", "ru", "sk", "sl", "sq", "sr", "sv", "ta", "th", "tr", "uk", "ur", "vi"),
    "zh",
)
BLOCK = 256  # a subword counts once in each block of so many, so that a mean does not depend on the length
PRIOR_MASS = 15  # added to the weight of a text, which keeps a very short one from an extreme score
PAIR_BITS = 20
LAYOUT = ("long lines", "finished lines", "AZ", "09")
CONTENT, WORD_ORDER = 0, 2  # their columns among the features
TYPICAL_SUBWORDS = 280  # in the excerpts that the model learns from

_ODD = np.uint64(0x9E3779B97F4A7C15)


class Measured(NamedTuple):
    features: np.ndarray  # for each text: content, repeats, word order, LAYOUT, repeats³, capitals³
    adult: np.ndarray  # log-odds, less the bias
    subwords: np.ndarray


@dataclass(frozen=True)
class SubwordWeights:
    vocabulary: np.ndarray  # the subwords' bytes, one after another
    lengths: np.ndarray
    weights: np.ndarray  # for each subword: how much it counts, and its values for content and adult
    pairs: np.ndarray  # int8, by `pair_slot`: the log-odds that a pair is from unshuffled text, in sixteenths

    @cached_property
    def table(self) -> np.ndarray:
        return prefix_table(strings_from(self.vocabulary, np.append(0, np.cumsum(self.lengths, dtype=int))))

    @cached_property
    def _rows(self) -> np.ndarray:
        return self.weights.astype(np.float32)  # numba has no float16

    def measure(self, texts: Texts) -> Measured:
        return Measured(
            *map(np.concatenate, zip(*(self._measure(b) for _, b in batches(texts)), strict=True))
        )

    def _measure(self, batch: Strings) -> Measured:
        subwords = split_subwords(batch, self.table)
        sums = np.zeros((len(batch.offsets) - 1, 6), np.float32)
        _add_up(subwords, self._rows, self.pairs, np.zeros(len(self.weights), np.uint32), sums)
        mass, content, adult, new, order, order_mass = sums.T
        counts, mass = np.diff(subwords.offsets), mass + PRIOR_MASS
        layout = measure_layout(batch, LAYOUT)
        repeats, capitals = (counts - new) / (counts + 1), layout[:, LAYOUT.index("AZ")]
        features = [content / mass, repeats, order / (order_mass + 100), layout, repeats**3, capitals**3]
        return Measured(np.column_stack(features), adult / mass, counts)


@dataclass(frozen=True)
class MultilingualModel(SubwordWeights):
    adult_bias: np.ndarray
    feature_weights: np.ndarray
    order_floors: np.ndarray  # for each language, the word order that 93% of its web texts exceed
    grade_quantiles: np.ndarray  # a row for each language: quantiles of its web text's `grades`
    quality_quantiles: np.ndarray  # the same quantiles of English web text's quality

    def scores(self, texts: Texts, languages: np.ndarray) -> dict[str, np.ndarray]:
        """`languages` has each text's place in LANGUAGES."""
        measured = self.measure(texts)
        return {
            "quality": self.quality(measured, languages),
            "adult": logistic(measured.adult + self.adult_bias),
        }

    def quality(self, measured: Measured, languages: np.ndarray) -> np.ndarray:
        """The quality of the English web text that has the same rank in its language."""
        values = grades(measured, self.feature_weights, self.order_floors[languages])
        for language in np.unique(languages):
            rows = languages == language
            values[rows] = np.interp(values[rows], self.grade_quantiles[language], self.quality_quantiles)
        return values


def grades(measured: Measured, feature_weights: np.ndarray, order_floors: np.ndarray) -> np.ndarray:
    """On the rubric's scale, less an offset that differs between languages.

    The graded excerpts are all equally long and none is shuffled, so the last two terms are not fitted.
    """
    length = np.log(measured.subwords.clip(20, 2000) / TYPICAL_SUBWORDS)
    disorder = (order_floors - measured.features[:, WORD_ORDER]).clip(0)
    return np.einsum("tf,f->t", measured.features, feature_weights) + 0.12 * length - 5 * disorder


@inlined
def pair_slot(first: Any, second: Any) -> Any:
    """Python can call it too, on arrays of uint64."""
    return (first << np.uint64(20) | second) * _ODD >> np.uint64(64 - PAIR_BITS)


@lean_kernel
def _add_up(
    subwords: Subwords, weights: np.ndarray, pairs: np.ndarray, last_block: np.ndarray, sums: np.ndarray
) -> None:
    block = 0
    for row in range(len(sums)):
        ids = subwords.ids[subwords.offsets[row] : subwords.offsets[row + 1]]
        mass, content, adult, new, order, order_mass, before = 0.0, 0.0, 0.0, 0, 0, 0, np.uint64(0)
        for place in range(len(ids)):
            subword = np.uint64(ids[place])
            block += place % BLOCK == 0
            is_new = last_block[subword] != block
            last_block[subword] = block
            weight = weights[subword, 0] * is_new
            mass, new = mass + weight, new + is_new
            content, adult = content + weight * weights[subword, 1], adult + weight * weights[subword, 2]
            evidence = as_int(pairs[pair_slot(before, subword)])
            order, order_mass, before = order + evidence, order_mass + abs(evidence), subword
        store_floats(sums[row], 0, (mass, content, adult, new, order, order_mass))
