#!/usr/bin/env bash
# Runs whole builds through Beam's portable job service and on its runner Prism, and replays the job's graph
# on a real Flink cluster. Needs the development install, Go, and a JDK, 11 or 17. Arguments go to pytest.
#
# With FLINK_RUNNER=1 it also fetches Beam's Flink runner with Maven, and runs builds on that cluster.
# That part has never been run.
set -euo pipefail
cd "$(dirname "$0")/.."

FLINK=1.20.5
BEAM=$(python -c 'from importlib.metadata import version; print(version("apache-beam"))')
tools=$PWD/.venv-flink

for program in javac go; do
    command -v $program >/dev/null || { echo "test-flink needs $program" >&2 && exit 1; }
done
if [[ ! -d $tools/flink-$FLINK ]]; then
    # These two packages hold Flink's scripts and jars. Their Python side, which pins another Beam, is not used.
    pip install --quiet --no-deps --no-compile --target "$tools/flink-$FLINK" \
        "apache-flink==$FLINK" "apache-flink-libraries==$FLINK"
fi
if [[ ! -x $tools/prism-$BEAM/prism ]]; then # not optimised, which is quicker to compile
    GOBIN=$tools/prism-$BEAM CGO_ENABLED=0 go install -gcflags='all=-N -l' -ldflags='-s -w' \
        "github.com/apache/beam/sdks/v2/go/cmd/prism@v$BEAM"
fi
export WEBTEXT_FLINK_HOME=$tools/flink-$FLINK/pyflink WEBTEXT_TEST_PORTABLE=1 PATH=$tools/prism-$BEAM:$PATH

if [[ ${FLINK_RUNNER:-} ]]; then
    runner=beam-runners-flink-${FLINK%.*}-job-server
    mvn --quiet --batch-mode dependency:copy -Dartifact="org.apache.beam:$runner:$BEAM" -DoutputDirectory="$tools"
    export WEBTEXT_FLINK_JAR=$tools/$runner-$BEAM.jar
fi

bash tests/cluster/isolated.sh pytest -rs "$@" tests/cluster/test_{portable,flink}.py
