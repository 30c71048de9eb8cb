"""Trains the model that finds a page's main text, and scores it on sites that it has not seen.

    python scripts/train_extractor.py DATA

The sites are split into folds, and each fold is extracted by a model trained from scratch on the others. The
model that is saved then learns from all of them. The same data on the same kind of processor gives the same
model.

DATA/pages holds the pages as *.warc.gz, and labels.jsonl.gz with a line for each. docs/extraction.md names
the sets. All but `snippets` have the first of these forms. So has each line of a *.jsonl.zst file in that
folder, which also holds its page in `html`.

    {"url": "...", "set": "articles", "text": "The main text"}
    {"url": "...", "set": "snippets", "with": ["belongs"], "without": ["does not"]}

The shipped model also learnt from manuals, each unpacked into a folder of its own and given with --manuals:

    apt-get download debian-reference-en git-doc junit4-doc libcommons-collections4-java-doc \\
        libcommons-io-java-doc libglib2.0-doc libglibmm-2.4-doc libsigc++-2.0-doc python-django-doc \\
        python-mpmath-doc r-doc-html
    mkdir manuals && for package in *.deb; do dpkg -x $package manuals/${package%%_*}; done
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads: with threads, sums depend on their number

import argparse
from pathlib import Path

from extractor_training.examples import Example, make_example
from extractor_training.fitting import fit
from extractor_training.manuals import read_manuals
from extractor_training.pages import read_inline_pages, read_pages, score

from webtext.pipeline.stages.extract.html.model import MODEL_FILE, save_model
from webtext.pipeline.stages.extract.main_text import extract_with


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="folder with pages/")
    parser.add_argument("--manuals", type=Path, help="folder with a folder of HTML files for each manual")
    parser.add_argument("-o", "--output", type=Path, default=MODEL_FILE, help="default: the package's model")
    parser.add_argument("--folds", type=int, default=5, help="0 skips the scores")
    arguments = parser.parse_args()
    folder = arguments.data / "pages"
    examples = list(map(make_example, read_pages(folder) + read_inline_pages(folder)))
    manuals = list(map(make_example, read_manuals(arguments.manuals))) if arguments.manuals else []
    print(f"{len(examples):,} pages of {len({example.site for example in examples}):,} sites")
    if arguments.folds > 1:
        _cross_validate(examples, manuals, arguments.folds)
    save_model(fit(examples + manuals), arguments.output)
    print(f"Wrote {arguments.output}, {arguments.output.stat().st_size:,} bytes")


def _cross_validate(examples: list[Example], manuals: list[Example], folds: int) -> None:
    models = [
        fit([each for each in examples if each.site % folds != fold] + manuals) for fold in range(folds)
    ]
    texts = [extract_with(models[each.site % folds], each.page.html) for each in examples]
    scores = score([each.page for each in examples], texts)
    print("F1 on unseen sites:", *(f"{kind} {value:.3f} " for kind, value in scores.items()), flush=True)


if __name__ == "__main__":
    main()
