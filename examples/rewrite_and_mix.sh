#!/bin/sh
# A language model rewrites the best pages of texts/, and its rewrites join the corpus as a second source.
# SERVER is OpenAI-compatible, such as http://localhost:8000/v1, and MODEL is one that it serves.
set -eu
here=$(dirname "$0")

[ -e corpus/manifest.json ] || webtext build --text texts/ -o corpus
# The condition on `source` keeps a second run from rewriting the rewrites.
webtext ask corpus --prompt "$here/rewrite.txt" --server "$SERVER" --model "$MODEL" \
    --where "source = 'main' and quality > 0.6" -o rewrites.parquet

webtext build --text texts/ --set sources.rewrites.text=rewrites.parquet -o corpus
