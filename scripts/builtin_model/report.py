"""Prints how the models do on the texts that they had not seen."""

from collections.abc import Sequence
from random import Random

import numpy as np
import pyarrow as pa

from builtin_model.excerpts import Excerpts
from builtin_model.generated import excerpt
from builtin_model.labelled import INFORMATIVE, Labelled
from webtext.pipeline.stages.score.classifier.english import EnglishModel
from webtext.pipeline.stages.score.classifier.evaluation import auc
from webtext.pipeline.stages.score.classifier.multilingual import LANGUAGES, Measured, MultilingualModel
from webtext.schemas.settings import Settings


def english(labelled: Labelled, folds: np.ndarray, models: Sequence[EnglishModel]) -> None:
    """`models` has, for each fold, one that had not seen it."""

    def scores(texts: pa.Array, rows: np.ndarray) -> dict[str, np.ndarray]:
        parts = [pa.table(model.scores(texts.filter(folds[rows] == n))) for n, model in enumerate(models)]
        table = pa.concat_tables(parts).take(np.argsort(np.argsort(folds[rows], kind="stable")))
        return {name: table[name].to_numpy() for name in table.column_names}

    unseen = scores(labelled.texts, np.arange(len(folds)))
    for name, labels in ("kind", labelled.kinds), ("topic", labelled.topics):
        print(f"{name}: {(unseen[name] == labels)[labels != ''].mean():.1%} right")
    quality, graded, is_document = unseen["quality"], ~np.isnan(labelled.grades), labelled.sets == "documents"
    print(f"quality: AUC {auc(quality[graded], labelled.grades[graded] >= 3):.3f} for grades 3 to 5")
    cut, chance = np.quantile(quality[is_document], 0.8), Random(0)
    winners = np.flatnonzero(is_document & (quality > cut))
    texts = labelled.texts.take(winners).to_pylist()
    for name, parts in {
        "their first 150 words": [" ".join(text.split()[:150]) for text in texts],
        "150 words from anywhere": [excerpt(text, 150, chance) for text in texts],
    }.items():
        share = (scores(pa.array(parts), winners)["quality"] > cut).mean()
        print(f"quality: {share:.0%} of the top fifth, which is above {cut:.2f}, stay there as {name}")
    _drops(labelled, unseen)


def _drops(labelled: Labelled, unseen: dict[str, np.ndarray]) -> None:
    select, kinds, topics = Settings().select, labelled.kinds, labelled.topics
    spam, adult = unseen["spam"] > select.max_spam, unseen["adult"] > select.max_adult
    groups = {
        "of kind spam": kinds == "spam",
        "of topic adult": topics == "adult",
        "marked adult": labelled.marked_adult,
        "of an informative kind": np.isin(kinds, INFORMATIVE),
        "of kind fiction, not marked adult": (kinds == "fiction") & ~labelled.marked_adult,
        "of topic health, not spam": (topics == "health") & (kinds != "spam"),
        "on sex, and to be kept": labelled.about_sex & labelled.is_real,
        "that we extracted": labelled.sets == "pages",
        "written with pornography's words": labelled.sets == "written",
        "made bilingual, not spam": (labelled.sets == "bilingual") & (kinds != "spam")[labelled.origins],
    }
    for name, members in groups.items():
        shares = f"{(spam | adult)[members].mean():6.1%} ({adult[members].mean():5.1%} as adult)"
        print(f"the defaults drop {shares} of the {members.sum():,} texts {name}")


def multilingual(excerpts: Excerpts, model: MultilingualModel, unseen: Measured) -> None:
    graded = np.isfinite(excerpts.grades)
    quality = model.quality(unseen, np.searchsorted(LANGUAGES, excerpts.languages))[graded]
    for least in 1, 3:
        print(
            f"other languages: AUC {auc(quality, excerpts.grades[graded] >= least):.3f} for grades {least}+"
        )
    caught = (unseen.adult[excerpts.adult == 1] > 0).mean()
    print(f"other languages: `adult` is above 0.5 for {caught:.0%} of the excerpts that are labelled adult")
