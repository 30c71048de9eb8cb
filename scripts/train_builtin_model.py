"""Trains the models that give `quality`, `spam`, `adult`, `kind` and `topic`, and cross-validates them.

    pip install ".[train]" scikit-learn
    webtext build --warc 'DATA/pages/*.warc.gz' -o PAGES --until filter
    python scripts/train_builtin_model.py DATA PAGES

scripts/builtin_model/README.md describes the labels. The hosts are split into five folds, and each fold is
scored by a model trained on the others. The models that are saved then learn from all of them.
benchmarks/score_quality.py tests the saved models.
"""

import argparse
import dataclasses
import gc
from pathlib import Path

import numpy as np
from builtin_model import networks, report
from builtin_model.embeddings import load_embeddings
from builtin_model.excerpts import read_excerpts
from builtin_model.labelled import Labelled, read_labelled
from builtin_model.multilingual import train_multilingual
from builtin_model.targets import targets_of

from webtext.pipeline.stages.score.classifier.builtin import (
    CORRECTION_FILE,
    INCOHERENCE_FILE,
    MODEL_FILE,
    MULTILINGUAL_FILE,
)
from webtext.pipeline.stages.score.classifier.english import EnglishModel
from webtext.pipeline.stages.score.classifier.fitting import Target
from webtext.pipeline.stages.score.classifier.model import Classifier
from webtext.pipeline.stages.score.classifier.multilingual import LANGUAGES
from webtext.pipeline.stages.score.classifier.training import FOLDS, assign_folds, train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="folder with documents/")
    parser.add_argument(
        "pages", type=Path, help="a build of DATA/pages; the encoder's vectors are cached in it"
    )
    parser.add_argument(
        "-o", "--output", type=Path, default=MODEL_FILE.parent, help="default: in the package"
    )
    arguments = parser.parse_args()
    arguments.output.mkdir(exist_ok=True)
    gc.set_threshold(100_000)  # the Markov chains make millions of lists
    excerpts = read_excerpts(arguments.data, LANGUAGES)
    labelled = read_labelled(arguments.data, arguments.pages, excerpts.texts)
    targets = targets_of(labelled, labelled.grades)
    english = train_english(labelled, targets)
    (arguments.output / MODEL_FILE.name).write_bytes(english.classifier.to_bytes())
    np.savez(arguments.output / INCOHERENCE_FILE.name, **english.incoherence._asdict())
    np.savez(arguments.output / CORRECTION_FILE.name, **english.correction._asdict())

    embeddings = load_embeddings(arguments.pages / "embeddings.npz")
    reference = english.scores(read_excerpts(arguments.data, ["en"]).texts)["quality"]
    multilingual, unseen = train_multilingual(excerpts, labelled, targets[0].values, reference, embeddings)
    np.savez_compressed(arguments.output / MULTILINGUAL_FILE.name, **dataclasses.asdict(multilingual))
    report.multilingual(excerpts, multilingual, unseen)


def train_english(labelled: Labelled, targets: list[Target]) -> EnglishModel:
    """Also prints the cross-validation."""
    folds = assign_folds(labelled.hosts, labelled.kinds)
    # Missing grades are estimated from the known ones, so a trial's estimates must not use its fold's.
    trial_targets = [
        targets_of(labelled, np.where(folds == n, np.nan, labelled.grades)) for n in range(FOLDS)
    ]
    trained = train(labelled.texts, targets, folds, trial_targets=trial_targets)
    incoherence, correction = [], []
    for fold, trial in enumerate(trained.trials):
        rows = np.flatnonzero(folds == fold)
        incoherence.append(networks.incoherence_examples(labelled, rows, trial))
        correction.append(networks.correction_examples(labelled, rows, trial, targets[0]))

    def with_networks(classifier: Classifier, held_out: int | None) -> EnglishModel:
        seen = [fold for fold in range(FOLDS) if fold != held_out]
        return EnglishModel(
            classifier,
            networks.fit_incoherence([incoherence[fold] for fold in seen]),
            networks.fit_correction([correction[fold] for fold in seen]),
        )

    report.english(labelled, folds, list(map(with_networks, trained.trials, range(FOLDS))))
    return with_networks(trained.model, held_out=None)


if __name__ == "__main__":
    main()
