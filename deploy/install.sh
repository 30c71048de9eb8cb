#!/bin/sh
# The image's install steps. Usage: install.sh BEAM_VERSION
set -eu

python -m pip install --quiet --no-cache-dir "apache-beam==$1" "$(dirname "$0")/..[aws,dask,gcp]"
python -m pip check

# The demo runs every stage, and so leaves each kernel compiled beside its source.
scratch=$(mktemp -d)
webtext demo -o "$scratch/demo"
rm -r "$scratch"
