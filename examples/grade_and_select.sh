#!/bin/sh
# A language model grades a sample of texts/, a small classifier learns its grades, and the best fifth is kept.
# SERVER is OpenAI-compatible, such as http://localhost:8000/v1, and MODEL is one that it serves.
set -eu
here=$(dirname "$0")

webtext build --text texts/ -o corpus
webtext ask corpus --prompt "$here/grade.txt" --server "$SERVER" --model "$MODEL" \
    --number --temperature 0 --limit 10000 -o grades.parquet

# This prints how well the classifier matches grades that it did not learn from.
webtext classifier train grades.parquet --label answer -o grade.model
webtext build --text texts/ --set scores.grade.model=grade.model --set select.by=grade --set select.top=0.2 -o corpus
