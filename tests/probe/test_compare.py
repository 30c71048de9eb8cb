import json

import pytest

from webtext.cli import main

pytest.importorskip("torch", reason="needs the environment of scripts/test-probe.sh")


def test_the_build_that_is_like_the_text_wins_and_no_run_is_made_twice(
    corpus, make_build, column, tmp_path, capsys
):
    other = make_build(tmp_path / "other", seed=1)
    text = tmp_path / "held-out.jsonl"
    text.write_text("\n".join(json.dumps({"text": each}) for each in column("text", "validation")))
    command = [*map(str, ["compare", other, corpus, "--text", text]), "--size", "tiny", "--steps", "20"]
    assert main(command) == 0
    first = capsys.readouterr()
    assert first.out.endswith("better, beyond chance\n") and first.err.count("training on") == 6
    assert main(command) == 0
    assert capsys.readouterr() == (first.out, "")


def test_a_build_is_no_better_than_itself(corpus, tmp_path, capsys):
    (text := tmp_path / "text.txt").write_text("Some words.")
    assert (
        main([*map(str, ["compare", corpus, corpus, "--text", text]), "--size", "tiny", "--steps", "2"]) == 0
    )
    assert capsys.readouterr().out.endswith("within chance\n")
