"""What each of the built-in model's heads learns."""

import numpy as np
from scipy import sparse

from builtin_model.labelled import VALUED, Labelled
from webtext.pipeline.stages.score.classifier.fitting import Features, Target, featurize, ridge
from webtext.pipeline.stages.score.classifier.model import Head
from webtext.pipeline.stages.score.classifier.style import MEASURES

LASTING_KINDS = ("academic", "documentation", "fiction", "knowledge", "nonfiction", "questions", "tutorial")
PASSING_KINDS = ("announcement", "data", "legal", "listing", "product", "spam", "transcript", "truncated")
LASTING_TOPICS = ("food", "health", "history", "home", "industrial", "literature", "science")
PASSING_TOPICS = ("adult", "crime", "entertainment", "finance", "games", "politics", "sports", "travel")


def targets_of(labelled: Labelled) -> list[Target]:
    return [
        _quality(labelled),
        _spam(labelled),
        _sexual(labelled),
        _serious(labelled),
        _classes("kind", labelled.kinds),
        _classes("topic", labelled.topics),
    ]


def _quality(labelled: Labelled) -> Target:
    """The grade, corrected by the kind of page, its subject, its length, and how much of it is prose."""
    real = np.flatnonzero(labelled.is_real)
    kinds, topics, features = (
        labelled.kinds[real],
        labelled.topics[real],
        featurize(labelled.texts.take(real)),
    )
    deviations = ((features.measures - features.style_norms[0]) / features.style_norms[1]).clip(-3, 3)
    style = dict(zip(MEASURES, deviations.T, strict=True))
    points = np.zeros(len(labelled.texts))
    points[real] = (
        _completed(labelled.grades[real], features, kinds, topics)
        + (0.75 * np.isin(kinds, LASTING_KINDS) - 0.75 * np.isin(kinds, PASSING_KINDS))
        + (0.75 * np.isin(topics, LASTING_TOPICS) - 0.5 * np.isin(topics, PASSING_TOPICS))
        + (0.15 * style["length"] + 0.2 * style["finished lines"] - 0.2 * style["AZ"] - 0.1 * style["09"])
    )
    return Target(Head("quality", "number"), (points + 2.5) / 9, 1.0 * labelled.is_real)


def _completed(grades: np.ndarray, features: Features, kinds: np.ndarray, topics: np.ndarray) -> np.ndarray:
    """Where there is no grade, an estimate from the text, the kind and the topic."""
    classes = [
        weight * np.equal.outer(each, np.unique(each)) for weight, each in ((0.4, kinds), (0.1, topics))
    ]
    matrix = sparse.hstack([features.matrix, sparse.csr_array(np.hstack(classes))], "csr")
    graded, mean = np.flatnonzero(~np.isnan(grades)), np.nanmean(grades)
    solved = ridge(matrix[graded], grades[graded, None] - mean, np.ones(len(graded)))
    return np.where(np.isnan(grades), matrix @ solved[:, 0] + mean, grades)


def _spam(labelled: Labelled) -> Target:
    """A page that only our marks call spam is left out. Those that must not be lost count more."""
    is_spam = labelled.kinds == "spam"
    is_valued = np.isin(labelled.kinds, VALUED) | np.isin(labelled.sets, ["pages", "written"])
    groups = [is_spam, labelled.marked_spam, is_valued, labelled.sets == "excerpts"]
    weights = np.select(groups, [1.0, 0.0, 1.0, 0.5], 0.25)
    return Target(Head("spam", "probability"), is_spam, weights, style=0.65, hinge=True)


def _sexual(labelled: Labelled) -> Target:
    is_sexual = (labelled.topics == "adult") | labelled.marked_adult
    return Target(
        Head("sexual", "probability"), is_sexual, 1.0 * labelled.is_real, hinge=True, nb_scaled=True
    )


def _serious(labelled: Labelled) -> Target:
    """Tells pornography from the advice, study, news and fiction that share its words."""
    is_near = np.isin(labelled.topics, ["health", "social", "literature", "crime"]) & np.isin(
        labelled.kinds, ["knowledge", "academic", "news", "nonfiction", "fiction", "questions"]
    )
    weights = np.select([labelled.about_sex, labelled.marked_adult, is_near], [5.0, 2.0, 0.5], 0.0)
    return Target(Head("serious", "probability"), ~labelled.marked_adult, weights, nb_scaled=True)


def _classes(name: str, labels: np.ndarray) -> Target:
    classes = np.unique(labels[labels != ""])
    return Target(
        Head(name, "classes", tuple(classes.tolist())), classes.searchsorted(labels), 1.0 * (labels != "")
    )
