"""A flat best third against upsampling by quality, at equal tokens, as the probe sees them. Needs PyTorch.

Both mixes come from one sample of DATA/documents/labelled.jsonl.zst, and share a tokenizer. The flat one
repeats its third until it has as many tokens as examples/upsample_by_quality.toml gives.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from measure import ROOT

import webtext
from webtext.probe.sizes import SIZES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with documents/ and evaluation/")
    parser.add_argument("--sample", type=float, default=0.04, help="share of the documents to choose from")
    parser.add_argument("--size", choices=SIZES, default="tiny")
    parser.add_argument("--seeds", default="3")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        pool, flat, upsampled = (f"{folder}/{name}" for name in ("pool", "flat", "upsampled"))
        documents = args.data / "documents/labelled.jsonl.zst"
        build = partial(webtext.build, text=documents, sample=args.sample, progress=False, workers=1)
        build(pool, settings={"vocab.size": 2048})
        shared = {"vocab.pretrained": f"{pool}/tokenizer"}
        recipe = ROOT / "examples/upsample_by_quality.toml"
        tokens = build(upsampled, reuse=pool, config=recipe, settings=shared).tokens("train")
        best_third = {"by": "quality", "top": 1 / 3, "tokens": tokens, "epochs": 100}
        build(flat, reuse=pool, settings=shared | {"select": best_third})
        steps = str(tokens // SIZES[args.size].step_tokens)
        texts = sorted(args.data.glob("evaluation/*.jsonl.zst"))
        options = "--size", args.size, "--seeds", args.seeds, "--steps", steps, "--text", *texts
        subprocess.run([sys.executable, "-Pm", "webtext", "compare", flat, upsampled, *options], check=True)


if __name__ == "__main__":
    main()
