#!/bin/sh
# Runs the tests that need PyTorch, other trainers' readers or a real model server, in an environment of their own.
# Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
environment=$PWD/.venv-probe
wanted=$(cat pyproject.toml scripts/test-probe.sh | cksum)

if [ "$(cat "$environment/installed" 2>/dev/null)" != "$wanted" ]; then
    if [ ! -x "$environment/bin/python" ] && command -v micromamba >/dev/null; then
        # A CPU build: PyPI's PyTorch for Linux brings gigabytes of CUDA.
        micromamba create --quiet --yes --prefix "$environment" --channel conda-forge python=3.11 pip pytorch-cpu
    fi
    sh scripts/make-venv.sh "$environment"
    "$environment/bin/python" -m pip install --quiet --root-user-action ignore uv
    "$environment/bin/python" -m uv pip install --quiet --system-certs --editable ".[ask,train]" \
        accelerate fastapi python-multipart uvicorn \
        datasets "duckdb<2" megatron-core polars pytest  # `make test` has the newest DuckDB
    echo "$wanted" >"$environment/installed"
fi

# conda-forge's PyTorch needs its own libstdc++, and a wheel imported before it would load the system's.
export LD_LIBRARY_PATH="$environment/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
# -P keeps this folder off the path, where our kernels/ would pass for a package that transformers looks for.
exec "$environment/bin/python" -P -m pytest tests/probe "$@"
