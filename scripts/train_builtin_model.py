"""Trains the model that gives `quality`, `spam`, `adult`, `kind` and `topic`, and tests it on unseen hosts.

    webtext build --warc 'DATA/pages/*.warc.gz' -o PAGES --until filter
    python scripts/train_builtin_model.py DATA PAGES

scripts/builtin_model/README.md describes the labels. The hosts are dealt into five folds, and each fold is
scored by a model trained on the others. The model that is saved then learns from all of them.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
from builtin_model.labelled import INFORMATIVE, Labelled, read_labelled, read_records
from builtin_model.targets import targets_of

from webtext.pipeline.stages.score.classifier.builtin import MODEL_FILE, as_columns
from webtext.pipeline.stages.score.classifier.evaluation import auc
from webtext.pipeline.stages.score.classifier.training import FOLDS, assign_folds, train
from webtext.schemas.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="folder with documents/")
    parser.add_argument("pages", type=Path, help="a build of DATA/pages")
    parser.add_argument("-o", "--output", type=Path, default=MODEL_FILE, help="default: the package's model")
    arguments = parser.parse_args()
    labelled = read_labelled(arguments.data, arguments.pages)
    folds = assign_folds(labelled.hosts, labelled.kinds)
    trained = train(labelled.texts, targets_of(labelled), folds, trials=FOLDS)
    arguments.output.write_bytes(trained.model.to_bytes())
    unseen = {name: values[np.argsort(trained.held_out)] for name, values in trained.predictions.items()}
    scores = as_columns(trained.model, unseen)
    report(labelled, {name: scores[name].to_numpy() for name in scores.column_names})
    voted = read_records(arguments.data / "documents/voted.jsonl.zst")
    quality = trained.model.predict(pa.array([row["text"] for row in voted]))["quality"]
    is_good = np.array([row["good"] == 1 for row in voted])
    print(f"quality: AUC {auc(quality, is_good):.3f} on the voted documents")


def report(labelled: Labelled, unseen: dict[str, np.ndarray]) -> None:
    for name, labels in ("kind", labelled.kinds), ("topic", labelled.topics):
        print(f"{name}: {(unseen[name] == labels)[labels != ''].mean():.1%} right")
    graded = ~np.isnan(labelled.grades)
    print(
        f"quality: AUC {auc(unseen['quality'][graded], labelled.grades[graded] >= 3):.3f} for grades 3 to 5"
    )
    select = Settings().select
    dropped = (unseen["spam"] > select.max_spam) | (unseen["adult"] > select.max_adult)
    groups = {
        "of kind spam": labelled.kinds == "spam",
        "of topic adult": labelled.topics == "adult",
        "marked adult": labelled.marked_adult,
        "of topic adult, not marked adult": (labelled.topics == "adult") & ~labelled.marked_adult,
        "of an informative kind": np.isin(labelled.kinds, INFORMATIVE),
        "of kind fiction": labelled.kinds == "fiction",
        "of topic health, not spam": (labelled.topics == "health") & (labelled.kinds != "spam"),
        "that we extracted": labelled.sets == "pages",
        "written about sex": labelled.sets == "written",
    }
    for name, members in groups.items():
        print(f"the defaults drop {dropped[members].mean():6.1%} of the {members.sum():,} documents {name}")


if __name__ == "__main__":
    main()
