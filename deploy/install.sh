#!/bin/sh
# The image's install steps. Usage: install.sh BEAM_VERSION [EXTRA,...]
set -eu

root=$(dirname "$0")/..
extras=aws,dask,gcp${2:+,$2}
# Of an extra that does not exist, pip would only warn.
python - "$root/pyproject.toml" "$extras" <<'END'
import sys, tomllib

known = tomllib.load(open(sys.argv[1], "rb"))["project"]["optional-dependencies"]
for extra in sys.argv[2].split(","):
    if extra.strip() not in known:
        sys.exit(f"EXTRAS: there is no extra {extra!r}. Separate any of these by commas: {', '.join(known)}")
END

python -m pip install --quiet --no-cache-dir "apache-beam==$1" "${root}[$extras]"
python -m pip check

# The demo runs every stage, and so leaves each kernel compiled beside its source. It has no PDF.
scratch=$(mktemp -d)
webtext demo -o "$scratch/demo"
rm -r "$scratch"
python -P -c 'from webtext.pipeline.stages.extract.pdf.document import warm_up; warm_up()'
