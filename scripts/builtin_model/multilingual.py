"""Trains the model for other languages. English labels reach them through the encoder's vectors."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from builtin_model import subword_fitting as fitting
from builtin_model.embeddings import Embeddings
from builtin_model.excerpts import Excerpts
from builtin_model.labelled import HERE, Labelled
from webtext.kernels.strings import as_strings
from webtext.pipeline.stages.score.classifier.multilingual import (
    CONTENT,
    LANGUAGES,
    PRIOR_MASS,
    WORD_ORDER,
    Measured,
    MultilingualModel,
    SubwordWeights,
    grades,
)
from webtext.pipeline.stages.score.classifier.subwords import prefix_table
from webtext.pipeline.stages.score.classifier.training import FOLDS

ADULT_WEIGHT = 4  # of an adult text in the fit, since they are few
HARMLESS_DROPPED = 0.002  # the share of the other excerpts, out of fold, that get an `adult` above 0.5


class Rows(NamedTuple):
    """The excerpts, the English texts, and harmless passages on sex in other languages."""

    subwords: sparse.csr_array  # a text's weights add up to nearly 1
    vectors: np.ndarray  # each text's mean vector
    centred: np.ndarray  # less its language's mean
    grades: np.ndarray
    grade_weights: np.ndarray
    adult: np.ndarray
    adult_weights: np.ndarray


def train_multilingual(
    excerpts: Excerpts, english: Labelled, points: np.ndarray, reference: np.ndarray, embeddings: Embeddings
) -> tuple[MultilingualModel, Measured]:
    """Also returns each excerpt's measures by a model that had not seen it.

    `points` is the quality that each English text should get, and `reference` that of English web text.
    """
    vocabulary = as_strings(embeddings.subwords)
    table, lengths = prefix_table(vocabulary), np.diff(vocabulary.offsets).astype(np.uint8)
    rows, mass = _rows(excerpts, english, points, embeddings, table)
    folds, texts = np.arange(len(excerpts.texts)) % FOLDS, excerpts.texts
    counts = [fitting.pair_counts(texts[fold::FOLDS], table, len(lengths)) for fold in range(FOLDS)]

    def fit(held_out: int | None) -> tuple[tuple[np.ndarray, ...], float]:
        is_seen = np.append(folds != held_out, np.ones(len(rows.grades) - len(folds)))
        content, adult, bias = _subword_values(rows, is_seen, embeddings.vectors)
        weights = np.column_stack([mass, content, adult]).astype(np.float16)
        pairs = fitting.pair_weights(
            *map(sum, zip(*(counts[fold] for fold in range(FOLDS) if fold != held_out), strict=True))
        )
        return (vocabulary.data, lengths, weights, pairs), bias

    parts = []
    for fold in range(FOLDS):
        arrays, bias = fit(fold)
        part = SubwordWeights(*arrays).measure(texts[fold::FOLDS])
        parts.append(part._replace(adult=part.adult + bias))
    order = np.argsort(np.argsort(folds, kind="stable"))
    unseen = Measured(*(np.concatenate(column)[order] for column in zip(*parts, strict=True)))
    feature_weights = _feature_weights(unseen.features, excerpts)
    places = np.searchsorted(LANGUAGES, excerpts.languages)
    floors = _by_language(unseen.features[:, WORD_ORDER], places, 0.07)
    shift = -np.quantile(unseen.adult[excerpts.adult == 0], 1 - HARMLESS_DROPPED)
    arrays, bias = fit(held_out=None)
    # Each fit shifts a language's content by another constant, so the quantiles need the final fit's. That
    # saw few of the excerpts' grades. It saw all their pairs, so the word order stays out of fold.
    features = unseen.features.copy()
    features[:, CONTENT] = SubwordWeights(*arrays).measure(texts).features[:, CONTENT]
    values = grades(unseen._replace(features=features), feature_weights, floors[places])
    quantiles = _quantiles(values, places, reference)
    model = MultilingualModel(*arrays, np.array(bias + shift), feature_weights, floors, *quantiles)
    return model, unseen._replace(adult=unseen.adult + shift)


def _rows(
    excerpts: Excerpts, english: Labelled, points: np.ndarray, embeddings: Embeddings, table: np.ndarray
) -> tuple[Rows, np.ndarray]:
    """Also each subword's weight, which is low if it is common in any language."""
    chosen = english.is_real | (english.sets == "written")
    texts = excerpts.texts + [text[:3000] for text in english.texts.filter(chosen).to_pylist()]
    harmless = (HERE / "written_multilingual.txt").read_text().splitlines()
    texts, zeros = texts + harmless, np.zeros(len(harmless))
    languages = np.append(excerpts.languages, ["en"] * (len(texts) - len(excerpts.texts)))
    counts = fitting.occurrences(texts, table, len(embeddings.subwords))
    by_language = [counts[languages == language].sum(axis=0) for language in np.unique(languages)]
    mass = 1 / (1 + 2000 * np.max([each / each.sum() for each in by_language], axis=0))
    subwords = (counts * mass).tocsr()
    subwords = (subwords / (subwords.sum(axis=1)[:, None] + PRIOR_MASS)).tocsr().astype(np.float32)
    vectors = subwords @ embeddings.vectors
    is_clear = (english.topics != "adult") | english.marked_adult | english.about_sex
    adult_weights = np.isfinite(excerpts.adult) * (1 + 2 * excerpts.is_labelled * (excerpts.adult == 0))
    rows = Rows(
        subwords,
        vectors,
        _centred(vectors, languages),
        grades=np.r_[np.nan_to_num(_wanted(excerpts)), 5 * (points[chosen] - 0.47), zeros],
        grade_weights=np.r_[15 * np.isfinite(excerpts.grades), english.is_real[chosen], zeros],
        adult=np.r_[excerpts.adult == 1, english.marked_adult[chosen], zeros],
        adult_weights=np.r_[adult_weights, (is_clear * (0.5 + 4 * english.about_sex))[chosen], zeros + 30],
    )
    return rows, mass


def _wanted(excerpts: Excerpts) -> np.ndarray:
    """The grades, centred. The step from useless to readable counts more than the others."""
    points = excerpts.grades - 0.5 * (excerpts.grades == 0)
    return points - np.nanmean(points)


def _centred(values: np.ndarray, languages: np.ndarray) -> np.ndarray:
    names, places = np.unique(languages, return_inverse=True)
    return values - np.array([values[languages == name].mean(axis=0) for name in names])[places]


def _subword_values(
    rows: Rows, is_seen: np.ndarray, vectors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """A subword's value is a linear function of its vector, plus a correction of its own."""
    graded = np.flatnonzero(rows.grade_weights * is_seen)
    blocks = [1.5 * rows.centred[graded], 4 * rows.subwords[graded]]
    shared, own = fitting.fit_linear(
        blocks, rows.grades[graded], rows.grade_weights[graded], fitting.squared_loss
    )
    content = 1.5 * vectors @ shared + 4 * own
    blocks = [10 * rows.vectors, 40 * rows.subwords, np.full((len(is_seen), 1), 10, np.float32)]
    weights = rows.adult_weights * is_seen * np.where(rows.adult, ADULT_WEIGHT, 1)
    shared, own, bias = fitting.fit_linear(blocks, rows.adult, weights, fitting.logistic_loss)
    return content, 10 * vectors @ shared + 40 * own, 10 * bias[0]


def _feature_weights(features: np.ndarray, excerpts: Excerpts) -> np.ndarray:
    centred, graded = _centred(features, excerpts.languages), np.isfinite(excerpts.grades)
    scale, wanted = 0.15 / centred.std(axis=0), _wanted(excerpts)[graded]
    return (
        scale
        * fitting.fit_linear([centred[graded] * scale], wanted, np.ones(len(wanted)), fitting.squared_loss)[0]
    )


def _by_language(values: np.ndarray, places: np.ndarray, shares: float | np.ndarray) -> np.ndarray:
    return np.array([np.quantile(values[places == place], shares) for place in range(len(LANGUAGES))])


def _quantiles(
    values: np.ndarray, places: np.ndarray, reference: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of each language's values, and of the reference. A far point at each end keeps outliers in order."""
    shares = special.expit(np.linspace(-4, 4, 17))
    inner = _by_language(values, places, shares)
    of_languages = np.column_stack([inner[:, 0] - 8, inner, inner[:, -1] + 4])
    return of_languages, np.r_[0, np.quantile(reference, shares), 1]
