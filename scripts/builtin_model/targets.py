"""What each head of the English classifier learns."""

import numpy as np
from scipy import sparse

from builtin_model.labelled import VALUED, Labelled
from webtext.pipeline.stages.score.classifier.fitting import Features, Target, featurize, ridge
from webtext.pipeline.stages.score.classifier.model import Head
from webtext.pipeline.stages.score.classifier.style import MEASURES

GRADE = 1 / 9  # one grade of the rubric, on the scale of `quality`
LASTING_KINDS = ("academic", "documentation", "fiction", "knowledge", "nonfiction", "questions", "tutorial")
PASSING_KINDS = ("announcement", "data", "legal", "listing", "product", "spam", "transcript", "truncated")
LASTING_TOPICS = ("food", "health", "history", "home", "industrial", "literature", "science")
PASSING_TOPICS = ("adult", "crime", "entertainment", "finance", "games", "politics", "sports", "travel")


def targets_of(labelled: Labelled, grades: np.ndarray) -> list[Target]:
    """`grades` has NaN for a text whose grade is unknown, or is held out."""
    return [
        _quality(labelled, grades),
        _spam(labelled),
        _sexual(labelled),
        _serious(labelled),
        _filler(labelled),
        _shuffled(labelled),
        _classes("kind", labelled.kinds),
        _classes("topic", labelled.topics),
    ]


def _quality(labelled: Labelled, grades: np.ndarray) -> Target:
    """The grade, corrected by the kind of page, its subject, and how much of it is prose.

    An excerpt has the value of its whole text, so that length counts for little.
    """
    real = np.flatnonzero(labelled.is_real)
    kinds, topics = labelled.kinds[real], labelled.topics[real]
    features = featurize(labelled.texts.take(real))
    deviations = ((features.measures - features.style_norms[0]) / features.style_norms[1]).clip(-3, 3)
    style = dict(zip(MEASURES, deviations.T, strict=True))
    classes = [scale * np.equal.outer(each, np.unique(each)) for scale, each in ((0.4, kinds), (0.1, topics))]
    points = np.zeros(len(labelled.texts))
    points[real] = (
        _completed(grades[real], features, np.hstack(classes))
        + (0.75 * np.isin(kinds, LASTING_KINDS) - 0.75 * np.isin(kinds, PASSING_KINDS))
        + (0.75 * np.isin(topics, LASTING_TOPICS) - 0.5 * np.isin(topics, PASSING_TOPICS))
        + (0.15 * style["length"] + 0.2 * style["finished lines"] - 0.2 * style["AZ"] - 0.1 * style["09"])
    )
    weights = labelled.is_real + 0.3 * (labelled.sets == "excerpts") + 0.2 * (labelled.sets == "filler")
    is_estimate = (labelled.is_real & np.isnan(grades))[labelled.origins]
    weights[is_estimate] /= 2
    return Target(Head("quality", "number"), (points[labelled.origins] + 2.5) * GRADE, weights)


def _completed(grades: np.ndarray, features: Features, more_features: np.ndarray) -> np.ndarray:
    """Where there is no grade, an estimate."""
    matrix = sparse.hstack([features.matrix, sparse.csr_array(more_features)], "csr")
    graded, mean = np.flatnonzero(~np.isnan(grades)), np.nanmean(grades)
    solved = ridge(matrix[graded], grades[graded, None] - mean, np.ones(len(graded)))
    return np.where(np.isnan(grades), matrix @ solved[:, 0] + mean, grades)


def _is_valued(labelled: Labelled) -> np.ndarray:
    """Whether a text must not be lost. One that was made from another has that one's value."""
    is_valued = np.isin(labelled.kinds, VALUED) | np.isin(labelled.sets, ["pages", "written"])
    return (is_valued & ~labelled.marked_spam)[labelled.origins]


def _spam(labelled: Labelled) -> Target:
    """A page that only our marks call spam is left out. Those that must not be lost count more.

    Excerpts teach that a lack of layout is not spam, and bilingual texts that foreign words are not.
    """
    is_spam = (labelled.kinds == "spam")[labelled.origins]
    sets, is_valued = labelled.sets, _is_valued(labelled)
    groups = [
        (is_spam & labelled.is_real, 1.0),
        (is_spam | labelled.marked_spam[labelled.origins] | np.isin(sets, ["filler", "shuffled"]), 0.0),
        (sets == "excerpts", 0.5 * is_valued),
        (sets == "bilingual", 0.5),
        (is_valued, 1.0),
    ]
    weights = np.select(*zip(*groups, strict=True), 0.25)
    return Target(Head("spam", "probability"), is_spam, weights, style=0.65, hinge=True)


def _sexual(labelled: Labelled) -> Target:
    """Harmless writing about sex is left to the next head."""
    is_sexual = ((labelled.topics == "adult") | labelled.marked_adult)[labelled.origins]
    is_clear = ~is_sexual | labelled.marked_adult[labelled.origins]
    weights = labelled.is_real + 0.25 * (np.isin(labelled.sets, ["excerpts", "bilingual"]) & is_clear)
    return Target(Head("sexual", "probability"), is_sexual, weights, hinge=True, nb_scaled=True)


def _serious(labelled: Labelled) -> Target:
    """Tells pornography from the advice, study, news, help and fiction that share its words."""
    is_near = np.isin(labelled.topics, ["health", "social", "literature", "crime"]) & np.isin(
        labelled.kinds, ["knowledge", "academic", "news", "nonfiction", "fiction", "questions"]
    )
    weights = np.select([labelled.about_sex, labelled.marked_adult, is_near], [5.0, 2.0, 0.5], 0.0)
    # The harmless passages are short, so without excerpts it would learn that short text is harmless.
    weights += 0.5 * weights[labelled.origins] * (labelled.sets == "excerpts")
    is_serious = ~labelled.marked_adult[labelled.origins]
    return Target(Head("serious", "probability"), is_serious, weights, nb_scaled=True)


def _filler(labelled: Labelled) -> Target:
    is_filler = labelled.sets == "filler"
    has_substance = _is_valued(labelled) & ~(labelled.grades[labelled.origins] < 3)
    weights = is_filler + 0.3 * (has_substance & ~np.isin(labelled.sets, ["bilingual", "shuffled"]))
    return Target(Head("filler", "probability"), is_filler, weights)


def _shuffled(labelled: Labelled) -> Target:
    """From the texts that have a shuffled copy, so that only the order of the words differs."""
    is_shuffled = labelled.sets == "shuffled"
    has_copy = np.isin(labelled.origins, labelled.origins[is_shuffled]) & (labelled.sets != "bilingual")
    return Target(Head("shuffled", "probability"), is_shuffled, 1.0 * has_copy, style=0)


def _classes(name: str, labels: np.ndarray) -> Target:
    classes = np.unique(labels[labels != ""])
    return Target(
        Head(name, "classes", tuple(classes.tolist())), classes.searchsorted(labels), 1.0 * (labels != "")
    )
