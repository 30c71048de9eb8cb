import glob
import io
import os
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pdf_files import epub, page_of, pdf
from support import make_build, rows, run_stages

from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import documents, licenses
from webtext.pipeline.io.readers.inputs import find_inputs
from webtext.pipeline.stages.extract.stage import EXTRACT
from webtext.schemas.errors import InputError, UsageError
from webtext.schemas.settings.extract import ExtractSettings

PROSE = "The ferry leaves at dawn, and it reaches the island before the café opens for the day. " * 4


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def extract_from(tmp_path, settings=None, **paths):
    output = f"{tmp_path}/out"
    return run_stages(make_build(output, settings, inputs=find_inputs(output, **paths)), EXTRACT)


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


MINIFIED = "var a=function(b){return b+1};" * 50
CERTIFICATE = (
    "# A root\n-----BEGIN CERTIFICATE-----\n" + ("QUJD" * 16 + "\n") * 20 + "-----END CERTIFICATE-----\n"
)
OWN = {
    "main.py": "print(1)",
    "build/release.sh": "make",
    "generator.go": "package main\n\nconst header = `\n// Code generated by us. DO NOT EDIT.\n`",
    "ids.py": "# Ids are generated by the server.\nprint(1)",
    "app.js": "// Draws it.\n" + "draw(1);\n" * 300,
    "vendors.md": PROSE * 5,
}
NOT_OWN = {
    f"node_modules/{name}/package.json": ('{"name": "a"}', "vendored") for name in "abcdefghijklmno"
} | {
    "src/third_party/zlib.c": ("int a;", "vendored"),
    "extern/fmt/format.c": ("int b;", "vendored"),
    "dist/app.js": ("draw(1);", "generated"),
    "jquery.min.js": ("a=1", "generated"),
    "static/main.4f2a.js": (f"/*! v1 */\n{MINIFIED}", "generated"),
    "app.js.map": ('{"version":3,"sources":[],"mappings":""}', "generated"),
    "app.map": ('{"version":3,"sources":[],"mappings":""}', "generated"),
    "package-lock.json": ("{}", "generated"),
    "api.go": ("// Copyright.\n\n// Code generated by stringer. DO NOT EDIT.\npackage api", "generated"),
    "parser.c": ("/*\n   This file was automatically generated.\n*/\nint a;", "generated"),
    "roots.pem": (CERTIFICATE * 3, "generated"),
}


def test_vendored_and_generated_files_are_dropped_from_a_folder_of_code(tmp_path):
    write(repo := tmp_path / "vendor/repo", OWN | {name: text for name, (text, _) in NOT_OWN.items()})
    state = extract_from(tmp_path, text=repo)
    assert source_ids(state) == sorted(OWN)
    reasons = {row["source_id"]: row["reason"] for row in rows(state, "extract", "ledger")}
    assert reasons == {name: reason for name, (_, reason) in NOT_OWN.items()}
    assert source_ids(extract_from(tmp_path, text=repo / "**/*.js")) == ["app.js"]
    assert source_ids(extract_from(tmp_path, text=repo / "jquery.min.js")) == ["jquery.min.js"]
    as_is = extract_from(tmp_path, {"extract": {"skip_generated": False}}, text=repo)
    assert source_ids(as_is) == sorted(OWN | NOT_OWN)


@pytest.mark.parametrize("name", ["vendor/a.txt", "vendor/a.jsonl"])
def test_other_folders_may_have_any_name(tmp_path, name):
    write(tmp_path / "in", {name: '{"text": "Words."}'})
    assert len(source_ids(extract_from(tmp_path, text=tmp_path / "in"))) == 1


@pytest.mark.parametrize("pattern", ["", "**/*.py"])
def test_a_file_has_its_own_licence_or_the_nearest(tmp_path, pattern):
    expected = {
        "a.py": "MIT",
        "deep/er/b.py": "MIT",
        "stated.py": "(GPL-2.0+ OR BSD-3-Clause)",
        "both/c.py": "Apache-2.0 OR MIT",
        "private/d.py": None,
        "unclear/f.py": "GPL-3.0 AND MIT",
        "vendor/e.py": None,
    }
    files = dict.fromkeys(expected, 'print("SPDX-License-Identifier: Zlib")') | {
        "stated.py": "/* SPDX-License-Identifier: (GPL-2.0+ OR BSD-3-Clause) */",
        "LICENSE.md": "# The MIT License\n\nIt bundles a work under the Apache License, Version 2.0.",
        "both/LICENSE-MIT": "MIT License",
        "both/LICENSE-APACHE": "   Apache License\n   Version 2.0, January 2004",
        "private/COPYING": "All rights reserved. " * 50 + "Parts are under the Apache License, Version 2.0.",
        "unclear/LICENSE": "MIT License",
        "unclear/COPYING": "GNU GENERAL PUBLIC LICENSE\nVersion 3",
    }
    write(tmp_path / "repo", files)
    state = extract_from(tmp_path, {"extract": {"skip_generated": False}}, text=tmp_path / "repo" / pattern)
    found = {row["source_id"]: row["license"] for row in rows(state, "extract")}
    assert {name: found[name] for name in expected} == expected


def test_licences_as_debian_ships_them():
    names = {"Apache-2.0": "Apache-2.0", "BSD": "BSD-3-Clause", "CC0-1.0": "CC0-1.0", "GFDL-1.3": None}
    names |= {
        "GPL-2": "GPL-2.0",
        "GPL-3": "GPL-3.0",
        "LGPL-2.1": "LGPL-2.1",
        "LGPL-3": "LGPL-3.0",
        "MPL-2.0": "MPL-2.0",
    }
    if not (folder := Path("/usr/share/common-licenses")).is_dir():
        pytest.skip("needs Debian's licence texts")
    assert {name: licenses.identify((folder / name).read_text()) for name in names} == names


def test_a_reader_holds_what_its_folder_decides_and_nothing_of_other_files(tmp_path):
    def readers():
        files = find_inputs(f"{tmp_path}/out", text=tmp_path / "repo").text
        return documents.choose_readers(files, ExtractSettings())[files[-1]].split(files[-1], 100)

    write(tmp_path / "repo", {"year=2021/z.py": "print(1)", "LICENSE": "MIT License"})
    before = readers()
    write(tmp_path / "repo", {"other.py": "print(2)"})
    assert readers() == before
    write(tmp_path / "repo", {"LICENSE": "ISC License"})
    assert repr(readers()) != repr(before)


@pytest.mark.parametrize("pattern", ["", "*/*/*", "year=2021/language=en%2DGB/*"])
def test_partition_columns_are_carried(tmp_path, pattern):
    pq.write_table(pa.table({"text": ["b"]}), file := io.BytesIO())
    files = {
        "a.jsonl": '{"text": "a"}\n{"text": "own", "year": 1}',
        "b.parquet": file.getvalue(),
        "c.csv": "text\nc",
        "d.txt": "d",
    }
    write(tmp_path / "user=me/in/year=2021/language=en%2DGB", files)
    found = rows(extract_from(tmp_path, text=tmp_path / "user=me/in" / pattern), "extract")
    assert {row["text"]: (row["year"], row["input_language"], row.get("user")) for row in found} == {
        text: (1 if text == "own" else 2021, "en-GB", None) for text in ("a", "own", "b", "c", "d")
    }


def test_pdfs_and_epubs_are_documents(tmp_path):
    write(tmp_path / "in", {"a/paper.pdf": pdf(page_of(PROSE)), "book.epub": epub({"a": f"<p>{PROSE}</p>"})})
    found = rows(extract_from(tmp_path, text=tmp_path / "in"), "extract")
    assert {row["source_id"] for row in found if "leaves at dawn" in row["text"]} == {
        "a/paper.pdf",
        "book.epub",
    }


def test_pdfs_and_epubs_are_told_by_name_or_by_start(tmp_path):
    book = b"PK\x03\x04" + bytes(26) + b"mimetypeapplication/epub+zip"
    write(tmp_path / "in", {"a.PDF": "", "b": "%PDF-1.7", "c.epub": "", "d.zip": book})

    def content_types(path, **settings):
        choices = documents.choose_readers(find_inputs("out", text=path).text, ExtractSettings(**settings))
        return [choice and choice.split(file, 1)[0].content_type for file, choice in choices.items()]

    assert content_types(tmp_path / "in") == ["application/pdf"] * 2 + ["application/epub+zip"] * 2
    assert content_types(tmp_path / "in", pdf=False) == [None] * 2 + ["application/epub+zip"] * 2
    with pytest.raises(InputError, match=r"extract\.pdf is false"):
        content_types(tmp_path / "in/b", pdf=False)
