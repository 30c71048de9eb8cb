"""Whole builds from text, and the rebuilds that follow, beside an earlier release and a plain script.

The text is generated (see generated.py): five files of Parquet, and later a sixth. Builds have one worker and
GPT-2's vocabulary. Times are the CPU seconds of all processes, start-up included, with kernels compiled.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from generated import Generator
from measure import ROOT, peer_python
from watch import WEBTEXT, Cost, folder_bytes, watch

from webtext import Tokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with documents/ and pages/")
    parser.add_argument(
        "--release", type=Path, required=True, help="a checkout of the release to compare with"
    )
    parser.add_argument("--megabytes", type=float, default=530)
    parser.add_argument("--seed", type=int, default=100)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, generator = Path(name), Generator(args.data)
        files = [folder / f"{number}.parquet" for number in range(6)]
        sizes = [generator.write(file, args.megabytes * 2e5, args.seed + n) for n, file in enumerate(files)]
        generator.write(small := folder / "small.parquet", 1, args.seed - 1)
        Tokenizer.load("openai-community/gpt2").save(gpt2 := folder / "gpt2")
        output, size = folder / "output", sum(sizes[:5])

        def build(tree: Path, inputs: list[Path], *options: str, fresh: bool = False) -> Cost:
            shutil.rmtree(output if fresh else folder / "nothing", ignore_errors=True)
            command = (
                "build",
                "--text",
                *inputs,
                "-o",
                output,
                f"--set=vocab.pretrained={gpt2}",
                "--workers=1",
            )
            return watch(*WEBTEXT, *command, *options, folder=output, environment={"PYTHONPATH": str(tree)})

        rows: dict[str, list[float]] = {}
        for tree in (ROOT, args.release.resolve()):
            build(tree, [small], fresh=True)  # compiles the kernels
            first = build(tree, files[:5], fresh=True)
            work = folder_bytes(output / "private" / "work")
            figures = {
                "A default build, CPU s": first.cpu_seconds,
                "Its private/work/, over the text's size": work / size,
                "Its folder's peak, over the text's size": first.peak_bytes / size,
                "Another `select.max_spam`, CPU s": build(
                    tree, files[:5], "--set=select.max_spam=0.4"
                ).cpu_seconds,
                "A sixth file, CPU s": build(tree, files, "--set=select.max_spam=0.4").cpu_seconds,
                "`--preset as-is`, CPU s": build(tree, files[:5], "--preset=as-is", fresh=True).cpu_seconds,
            }
            for label, figure in figures.items():
                rows.setdefault(label, []).append(figure)
        peer = peer_python("gigatoken", "pyarrow", "numpy"), ROOT / "benchmarks/peers/plain_shards.py"
        plain = watch(*peer, gpt2, folder / "plain", *files[:5], folder=folder / "plain").cpu_seconds
        rows["`--preset as-is` beside the plain script, CPU s"] = [rows["`--preset as-is`, CPU s"][0], plain]
        shutil.rmtree(output)
        one, two = (build(ROOT, files[:5], f"--workers={workers}", fresh=True).seconds for workers in (1, 2))
        rows["Two workers beside one, seconds"] = [two, one]
    print(f"| {size / 1e6:.0f} MB of text | Ours | The other | The other, over ours |\n|---|---|---|---|")
    for label, (ours, theirs) in rows.items():
        print(f"| {label} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.2f}x |")


if __name__ == "__main__":
    main()
