#!/usr/bin/env bash
# Writes the Flex Template for an image that you have pushed, and starts a job from it.
#
#   PROJECT=my-project REGION=us-central1 IMAGE=... TEMP=gs://my-bucket/temp deploy/dataflow/launch.sh \
#       output=gs://my-bucket/corpus 'reddit=gs://my-bucket/dumps/RS_*.zst' --max-workers=50
#
# NAME=VALUE is a parameter of metadata.json. An argument that starts with -- goes to gcloud.
set -euo pipefail
: "${PROJECT:?name the Google Cloud project}" "${REGION:?name the region}"
: "${IMAGE:?name the image built from deploy/Dockerfile}" "${TEMP:?name a gs:// folder outside the output}"

# gcloud splits parameters at commas, which a value may hold, unless given another separator.
parameters="^|^sdk_container_image=$IMAGE"
flags=(--project="$PROJECT" --region="$REGION" --temp-location="$TEMP" --staging-location="$TEMP/staging")
for argument in "$@"; do
    case $argument in
        --*) flags+=("$argument") ;;
        *'|'*) echo "a parameter can't hold '|': put the setting in a config file" >&2 && exit 2 ;;
        *=*) parameters+="|$argument" ;;
        *) echo "expected NAME=VALUE or --flag=value, not $argument" >&2 && exit 2 ;;
    esac
done

template="$TEMP/webtext-template.json"
gcloud dataflow flex-template build "$template" --project="$PROJECT" --image="$IMAGE" \
    --sdk-language=PYTHON --metadata-file="$(dirname "$0")/metadata.json"
gcloud dataflow flex-template run "webtext-$(date -u +%Y%m%d-%H%M%S)" \
    --template-file-gcs-location="$template" --parameters="$parameters" "${flags[@]}"
