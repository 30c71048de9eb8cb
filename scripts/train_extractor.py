"""Trains the model that finds a page's main text, and scores it on sites that it has not seen.

    python scripts/train_extractor.py DATA

DATA/pages holds *.warc.gz and labels.jsonl.gz (see docs/extraction.md). The sites are dealt into folds, and
each fold is extracted by a model trained from scratch on the others. The model that is saved then learns
from all of them. The same data on the same kind of processor gives the same model.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads: with threads, sums depend on their number

import argparse
from pathlib import Path

from extractor_training.examples import Example, make_example
from extractor_training.fitting import fit
from extractor_training.pages import Page, read_pages, score

from webtext.pipeline.extract.html.model import MODEL_FILE, judge, save_model
from webtext.pipeline.extract.main_text import extract, extract_with


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="folder with pages/")
    parser.add_argument("-o", "--output", type=Path, default=MODEL_FILE, help="default: the package's model")
    parser.add_argument("--folds", type=int, default=5, help="0 skips the scores")
    arguments = parser.parse_args()
    pages = read_pages(arguments.data / "pages")
    baseline = [extract(page.html.decode(), engine="trafilatura") for page in pages]
    examples = list(map(make_example, pages, baseline))
    print(f"{len(pages):,} pages of {len({example.site for example in examples}):,} sites")
    if arguments.folds > 1:
        _report("trafilatura", pages, baseline)
        _cross_validate(examples, arguments.folds)
    save_model(fit(examples), arguments.output)
    print(f"Wrote {arguments.output}, {arguments.output.stat().st_size:,} bytes")


def _cross_validate(examples: list[Example], folds: int) -> None:
    models = [fit([each for each in examples if each.site % folds != fold]) for fold in range(folds)]
    pages = [each.page for each in examples]
    texts = [extract_with(models[each.site % folds], each.page.html) for each in examples]
    unaided = [judge(each.layout, models[each.site % folds]).text for each in examples]
    _report("auto", pages, texts)
    _report("the model alone", pages, unaided)
    print(f"trafilatura's text took the model's place on {sum(map(str.__ne__, texts, unaided))} pages")


def _report(name: str, pages: list[Page], texts: list[str]) -> None:
    print(f"{name:16}", *(f"{kind} {value:.3f} " for kind, value in score(pages, texts).items()), flush=True)


if __name__ == "__main__":
    main()
