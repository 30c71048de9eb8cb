"""What each of the built-in model's heads learns."""

import numpy as np
from scipy import sparse

from builtin_model.labelled import INFORMATIVE, Labelled
from webtext.pipeline.classifier.fitting import Features, Target, describe, ridge
from webtext.pipeline.classifier.model import Head
from webtext.pipeline.classifier.style import MEASURES

LASTING = ("academic", "documentation", "fiction", "knowledge", "nonfiction", "questions", "tutorial")
PASSING = ("announcement", "data", "legal", "listing", "product", "spam", "transcript", "truncated")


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
    """The grade, corrected by two things that an excerpt hides: the kind of page, and how much is prose."""
    features = describe(labelled.texts, style=True)
    deviations = ((features.measures - features.style_norms[0]) / features.style_norms[1]).clip(-3, 3)
    style = dict(zip(MEASURES, deviations.T, strict=True))
    prose = 0.25 * style["finished lines"] - 0.3 * style["AZ"] - 0.2 * style["09"]
    kind = 0.75 * np.isin(labelled.kinds, LASTING) - 0.75 * np.isin(labelled.kinds, PASSING)
    points = _grades(labelled, features) + kind + prose
    return Target(Head("quality", "number"), (points + 2) / 8, 1.0 * (labelled.sets != "written"))


def _grades(labelled: Labelled, features: Features) -> np.ndarray:
    """Where there is none, an estimate from the text, the kind and the topic."""
    kinds, topics = (np.equal.outer(each, np.unique(each)) for each in (labelled.kinds, labelled.topics))
    matrix = sparse.hstack([features.matrix, sparse.csr_array(np.hstack([0.4 * kinds, 0.1 * topics]))], "csr")
    graded = np.flatnonzero(~np.isnan(labelled.grades))
    mean = labelled.grades[graded].mean()
    solved = ridge(matrix[graded], labelled.grades[graded, None] - mean, np.ones(len(graded)))
    return np.where(np.isnan(labelled.grades), matrix @ solved[:, 0] + mean, labelled.grades)


def _spam(labelled: Labelled) -> Target:
    """A page that only our marks call spam is left out. Those that must not be lost count more."""
    is_spam = labelled.kinds == "spam"
    is_valued = np.isin(labelled.kinds, [*INFORMATIVE, "fiction"]) | (labelled.sets != "documents")
    weights = np.select([is_spam, labelled.marked_spam, is_valued], [1.0, 0.0, 1.0], 0.25)
    return Target(Head("spam", "probability"), is_spam, weights)


def _sexual(labelled: Labelled) -> Target:
    is_sexual = (labelled.topics == "adult") | labelled.marked_adult
    return Target(Head("sexual", "probability"), is_sexual, 1.0 * (labelled.sets != "written"), telltale=True)


def _serious(labelled: Labelled) -> Target:
    """Tells pornography from the advice, study, news and fiction that share its words."""
    is_near = np.isin(labelled.topics, ["health", "social", "literature", "crime"]) & np.isin(
        labelled.kinds, ["knowledge", "academic", "news", "nonfiction", "fiction", "questions"]
    )
    weights = np.select([labelled.about_sex, labelled.marked_adult, is_near], [5.0, 2.0, 0.5], 0.0)
    return Target(Head("serious", "probability"), ~labelled.marked_adult, weights, telltale=True)


def _classes(name: str, labels: np.ndarray) -> Target:
    classes = np.unique(labels[labels != ""])
    return Target(
        Head(name, "classes", tuple(classes.tolist())), classes.searchsorted(labels), 1.0 * (labels != "")
    )
