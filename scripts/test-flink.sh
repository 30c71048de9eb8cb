#!/usr/bin/env bash
# Runs whole builds through Beam's portable job service, and checks what it can against a real Flink cluster.
# Needs a JDK, 11 or 17. Arguments go to pytest.
#
# With FLINK_RUNNER=1 it also fetches Beam's Flink runner with Maven, and runs builds on that cluster.
# That part has never been run: see docs/deployment.md.
set -euo pipefail
cd "$(dirname "$0")/.."

FLINK=1.20.5
venv=$PWD/.venv-flink

command -v javac >/dev/null || { echo "test-flink needs a JDK, 11 or 17" >&2 && exit 1; }
"${PYTHON:-python3}" -m venv "$venv"
"$venv/bin/pip" install --quiet --editable . pytest
if [[ ! -d $venv/flink-$FLINK ]]; then
    # These two packages hold Flink's scripts and jars. Their Python side, which pins another Beam, is not used.
    "$venv/bin/pip" install --quiet --no-deps --no-compile --target "$venv/flink-$FLINK" \
        "apache-flink==$FLINK" "apache-flink-libraries==$FLINK"
fi
export WEBTEXT_FLINK_HOME=$venv/flink-$FLINK/pyflink WEBTEXT_TEST_PORTABLE=1

if [[ ${FLINK_RUNNER:-} ]]; then
    beam=$("$venv/bin/python" -c 'from importlib.metadata import version; print(version("apache-beam"))')
    runner=beam-runners-flink-${FLINK%.*}-job-server
    mvn --quiet --batch-mode dependency:copy -Dartifact="org.apache.beam:$runner:$beam" -DoutputDirectory="$venv"
    export WEBTEXT_FLINK_JAR=$venv/$runner-$beam.jar
fi

bash tests/cluster/isolated.sh "$venv/bin/pytest" -rs "$@" tests/cluster/test_{portable,flink}.py
