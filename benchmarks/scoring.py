"""The built-in model beside fastText, on the texts of DATA/documents/labelled.jsonl.zst.

Ours gives all five of its columns. The fastText model has the form of DCLM's (100 dimensions, words and
pairs of words, two labels), and is trained here on a few of the texts. Times are CPU time on one thread.
"""

import json
import tempfile
from importlib.metadata import version

import fasttext
import pyarrow as pa
from measure import arguments, cpu_seconds, print_row

from webtext.pipeline.stages.score.classifier.builtin import builtin_scores
from webtext.pipeline.stages.score.computing import MOST_ROWS


def main() -> None:
    data = arguments(__doc__).parse_args().data
    records = pa.input_stream(data / "documents/labelled.jsonl.zst").read().splitlines()
    texts = [json.loads(record)["text"] for record in records]
    documents = pa.table({"text": pa.array(texts, pa.large_string()), "language": ["en"] * len(texts)})
    batches = [documents.slice(start, MOST_ROWS) for start in range(0, len(texts), MOST_ROWS)]
    ours = cpu_seconds(lambda: list(map(builtin_scores, batches)), repeats=5)

    lines = [text.replace("\n", " ") for text in texts]
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(f"__label__{number % 2} {line}\n" for number, line in enumerate(lines[::8]))
        file.flush()
        model = fasttext.train_supervised(file.name, wordNgrams=2, epoch=1, thread=1, verbose=0)
    theirs = cpu_seconds(lambda: model.predict(lines), repeats=2)
    megabytes = documents["text"].nbytes / 1e6
    peer = f"fasttext-community {version('fasttext-community')}"
    print_row("Score documents", "MB/s", megabytes / ours, peer, megabytes / theirs)


if __name__ == "__main__":
    main()
