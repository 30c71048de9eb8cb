"""Cleans documents inside a Beam pipeline of your own: own_pipeline.py INPUT.jsonl FOLDER

Writes the kept documents to FOLDER/kept.jsonl, and a count for each reason to FOLDER/dropped.txt.
"""

import json
import sys

import apache_beam as beam

from webtext.beam import CleanDocuments

source, folder = sys.argv[1:]

# Locally, FnApiRunner: DirectRunner would first try to download another runner.
with beam.Pipeline("apache_beam.runners.portability.fn_api_runner.FnApiRunner") as pipeline:
    documents = pipeline | beam.io.ReadFromText(source) | beam.Map(json.loads)
    cleaned = documents | CleanDocuments(f"{folder}/scratch", settings={"dedup.threshold": 0.8})
    (
        cleaned["kept"]
        | beam.Map(lambda row: json.dumps({"id": row["source_id"], "text": row["text"]}))
        | "Write kept" >> beam.io.WriteToText(f"{folder}/kept.jsonl", shard_name_template="")
    )
    (
        cleaned["dropped"]
        | "Reasons" >> beam.Map(lambda row: row["reason"])
        | beam.combiners.Count.PerElement()
        | beam.MapTuple(lambda reason, count: f"{reason} {count}")
        | "Write dropped" >> beam.io.WriteToText(f"{folder}/dropped.txt", shard_name_template="")
    )
