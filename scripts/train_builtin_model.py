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
from builtin_model import report
from builtin_model.embeddings import load_embeddings
from builtin_model.excerpts import read_excerpts
from builtin_model.labelled import read_labelled
from builtin_model.multilingual import train_multilingual
from builtin_model.network import examples_of, fit_network
from builtin_model.targets import targets_of

from webtext.pipeline.stages.score.classifier.builtin import MODEL_FILE, MULTILINGUAL_FILE, NETWORK_FILE
from webtext.pipeline.stages.score.classifier.english import EnglishModel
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
    embeddings = load_embeddings(arguments.pages / "embeddings.npz")
    excerpts = read_excerpts(arguments.data, LANGUAGES)
    labelled = read_labelled(arguments.data, arguments.pages, excerpts.texts)

    targets = targets_of(labelled, embeddings.mean_vectors(labelled.texts.filter(labelled.is_real)))
    folds = assign_folds(labelled.hosts, labelled.kinds)
    trained = train(labelled.texts, targets, folds, trials=FOLDS)
    examples = [
        examples_of(labelled, np.flatnonzero(folds == n), trial) for n, trial in enumerate(trained.trials)
    ]
    english = EnglishModel(trained.model, fit_network(examples))
    (arguments.output / MODEL_FILE.name).write_bytes(english.classifier.to_bytes())
    np.savez(arguments.output / NETWORK_FILE.name, **english.network._asdict())
    networks = [fit_network(examples[:fold] + examples[fold + 1 :]) for fold in range(FOLDS)]
    report.english(labelled, folds, list(map(EnglishModel, trained.trials, networks)))

    reference = english.scores(read_excerpts(arguments.data, ["en"]).texts)["quality"]
    multilingual, unseen = train_multilingual(excerpts, labelled, targets[0].values, reference, embeddings)
    np.savez_compressed(arguments.output / MULTILINGUAL_FILE.name, **dataclasses.asdict(multilingual))
    report.multilingual(excerpts, multilingual, unseen)


if __name__ == "__main__":
    main()
