#!/bin/sh
# Makes a virtual environment with $PYTHON, unless the folder has a usable one. Usage: make-venv.sh FOLDER
# The caller writes FOLDER/installed once its install has worked.
set -eu
python=${PYTHON:-python3}
is_recent='import sys; sys.exit(sys.version_info < (3, 11))'

# One of ours in which no install has worked may have a Python for which some wheel is missing.
if [ -e "$1/installed" ] || [ ! -e "$1/made-by-script" ]; then
    "$1/bin/python" -c "import pip; $is_recent" 2>/dev/null && exit
fi
if ! "$python" -c "$is_recent"; then
    echo "webtext needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12" >&2
    exit 1
fi
# Without --clear, venv would keep the folder's earlier Python.
"$python" -m venv --clear "$1"
touch "$1/made-by-script"
