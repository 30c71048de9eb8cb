# One image for Dataflow's workers, the Flex Template's launcher, Flink's Python workers and Dask's.
#   docker build --platform linux/amd64 -f deploy/Dockerfile -t webtext .
# The preset dclm needs --build-arg EXTRAS=fasttext, and fineweb-edu needs EXTRAS=train.

# The driver must have the same Python minor version and the same Beam as the image.
ARG PYTHON_VERSION=3.11
ARG BEAM_VERSION=2.79.0

FROM apache/beam_python${PYTHON_VERSION}_sdk:${BEAM_VERSION} AS beam
# Google supports the launcher's newest build only.
# hadolint ignore=DL3007
FROM gcr.io/dataflow-templates-base/python311-template-launcher-base:latest AS launcher

FROM python:${PYTHON_VERSION}-slim
ARG BEAM_VERSION
ARG EXTRAS=""
COPY --from=beam /opt/apache/beam /opt/apache/beam
COPY --from=launcher /opt/google/dataflow/python_template_launcher /opt/google/dataflow/

# Kernels compiled for the builder's own processor would be compiled again on every other kind.
ENV NUMBA_CPU_NAME=x86-64-v3 \
    NUMBA_CPU_FEATURES="" \
    FLEX_TEMPLATE_PYTHON_PY_FILE=/opt/webtext/deploy/dataflow/launcher.py \
    RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1

COPY . /opt/webtext
RUN sh /opt/webtext/deploy/install.sh "${BEAM_VERSION}" "${EXTRAS}"

ENTRYPOINT ["/opt/apache/beam/boot"]
