"""`webtext browse`: a local web app on a finished build. Its queries are in pipeline/corpus/."""
