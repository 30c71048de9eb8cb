import glob
import os
import random

import pytest
from support import make_build, rows, run_stages

from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.inputs import find_inputs
from webtext.pipeline.stages.extract.stage import EXTRACT
from webtext.schemas.errors import InputError, UsageError

PROSE = "The ferry leaves at dawn, and it reaches the island before the café opens for the day. " * 4


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def extract_from(tmp_path, **paths):
    output = f"{tmp_path}/out"
    return run_stages(make_build(output, inputs=find_inputs(output, **paths)), EXTRACT)


@pytest.mark.parametrize("pattern", ["", "**/*.txt"])
def test_symlinked_folders_are_read_once_and_loops_end(tmp_path, pattern):
    write(tmp_path, dict.fromkeys(["in/a.txt", "in/real/b.txt", "far/deep/c.txt", "beside.txt"], "text"))
    links = {"in/alias": "in/real", "in/far": "far", "in/real/up": "", "far/back": "in", "far/self": "far"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    found = find_inputs(f"{tmp_path}/out", text=tmp_path / "in" / pattern).text
    assert [file.path.removeprefix(f"{tmp_path}/in/") for file in found] == [
        "a.txt",
        "far/deep/c.txt",
        "real/b.txt",
    ]


@pytest.mark.parametrize("pattern", ["", "*/*.txt"])
def test_what_cannot_be_read_is_an_error(tmp_path, monkeypatch, pattern):
    write(tmp_path, dict.fromkeys(["in/open/a.txt", "in/.locked/b.txt"], "text"))

    def scandir(path, real=os.scandir):  # no mode keeps root out
        if "locked" in path:
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    assert len(find_inputs(f"{tmp_path}/out", text=tmp_path / "in" / pattern).text) == 1
    (tmp_path / "in/open/gone.txt").symlink_to("absent")
    with pytest.raises(UsageError, match=r"gone\.txt is a symlink to absent, which is missing"):
        find_inputs(f"{tmp_path}/out", text=tmp_path / "in" / pattern)
    (tmp_path / "in/open/gone.txt").unlink()
    (tmp_path / "in/.locked").rename(tmp_path / "in/locked")
    with pytest.raises(PermissionError):
        find_inputs(f"{tmp_path}/out", text=tmp_path / "in" / pattern)


def test_patterns_match_what_glob_matches(tmp_path):
    generator = random.Random(0)
    for _ in range(60):
        folders = generator.choices(["a", "b", ".c"], k=generator.randrange(4))
        write(tmp_path, {"/".join([*folders, generator.choice(["x.py", "y.txt", ".z"])]): ""})
    for _ in range(200):
        names = generator.choices(
            ["*", "**", "a", ".c", ".*", "[ab]", "*.py", "?.txt"], k=generator.randint(1, 4)
        )
        pattern = "/".join([str(tmp_path), *names])
        expected = sorted(set(filter(os.path.isfile, glob.glob(pattern, recursive=True))))
        assert [file.path for file in storage.match(pattern)] == expected, pattern


def test_a_site_as_wget_saves_it(tmp_path):
    page = f"<!DOCTYPE html>\n<html><body><article><p>{PROSE}</p></article></body></html>"
    pages = {
        "index.html": page,
        "about": "\ufeff\n<!-- cached -->\n" + page,
        "page.php?id=3": f"Warning: undefined index\n{page}",
        "news.aspx": page.encode("utf-16"),
        "blog/post.html?ref=a.png": '<?xml version="1.0"?>\n' + page,
        "wiki/File:Ferry.png": page,
    }
    others = {
        "style.css?ver=3": "body { color: red }",
        "app.js": f"const a = `\n{page}`; write('<html>')",
        "logo.png": b"\x89PNG\r\n\x1a\n" + bytes(100),
        "logo.svg": '<?xml version="1.0"?><svg><title>Logo</title></svg>',
        "feed": f"<rss><![CDATA[\n{page}]]></rss>",
        "robots.txt": "User-agent: *",
    }
    write(tmp_path / "site", pages | others)
    state = extract_from(tmp_path, html=tmp_path / "site")
    assert {row["source_id"] for row in rows(state, "extract") if PROSE.strip() in row["text"]} == set(pages)
    assert (state.current.counts, state.current.drops) == ({"left_out": len(others)}, {})
    with pytest.raises(UsageError, match="matches no HTML file"):
        extract_from(tmp_path, html=tmp_path / "site/logo.*")


def source_ids(state):
    return sorted(row["source_id"] for row in rows(state, "extract"))


def test_source_files_of_any_ending(tmp_path):
    sources = ["README.md", "Makefile", "a/main.py", "b/main.py", "x.unusual", "page.html"]
    files = dict.fromkeys(sources, "print(1)") | {"package.json": '{\n "name": "a"\n}', "t.csv": "a,b\n1,2"}
    write(tmp_path / "repo", files | {"logo.png": bytes(99), "lib.jar": b"PK\x03\x04" + bytes(99)})
    state = extract_from(tmp_path, text=tmp_path / "repo")
    assert (source_ids(state), state.current.counts) == (sorted(files), {"left_out": 2})
    assert source_ids(extract_from(tmp_path, text=tmp_path / "repo/**/*.py")) == ["a/main.py", "b/main.py"]


def test_the_readme_and_metadata_of_a_data_set_are_no_documents(tmp_path):
    about = ["README.md", "LICENSE", "dataset_info.json", "train/state.json", "load.py", "_SUCCESS"]
    write(tmp_path / "set", dict.fromkeys(about, '{\n "name": "a"\n}') | {"extra.txt": "Words."})
    write(tmp_path / "set", {"train/part-00000": '{"id": "a", "text": "Words."}'})
    state = extract_from(tmp_path, text=tmp_path / "set")
    assert (source_ids(state), state.current.counts) == (["a", "extra.txt"], {"left_out": len(about)})
    write(tmp_path / "set", {"train/part-00001": '{"content": "Words."}'})
    with pytest.raises(InputError, match="part-00001 has no text"):
        extract_from(tmp_path, text=tmp_path / "set")


def test_all_files_in_legacy_encodings_are_reported_together(tmp_path):
    write(tmp_path / "in", {f"{n}.txt": "café".encode("utf-8" if n % 3 else "cp1252") for n in range(9)})
    state = extract_from(tmp_path, text=tmp_path / "in")
    assert len(source_ids(state)) == 6
    assert [row["source_id"] for row in rows(state, "extract", "ledger")] == ["0.txt", "3.txt", "6.txt"]
    (note,) = state.current.notes
    assert "3 files that are not UTF-8 text: 0.txt (line 1), 3.txt (line 1), 6.txt (line 1)" in note
