import glob
import random

import pytest
from cluster import rig

from webtext.pipeline.io import storage
from webtext.schemas.errors import InputError, UsageError

S3, GS = (pytest.param(name, marks=rig.needs_emulators) for name in ("s3", "gs"))
on_each_store = pytest.mark.parametrize("folder", ["memory", S3, GS], indirect=True)


@on_each_store
@pytest.mark.parametrize("size", [0, 1, 9 << 20])
def test_a_file_reads_back_from_any_position(folder, size):
    chance = random.Random(size)
    data, path = chance.randbytes(size), f"{folder}/a [1] é+%20.gz"
    storage.write_bytes(path, data)
    assert storage.read_bytes(path) == data
    assert [(file.path, file.size) for file in storage.list_files(folder)] == [(path, size)]
    with storage.open_file(path) as file:
        for _ in range(10):
            start, length = chance.randint(0, size + 1), chance.choice([1, 100, 200_000])
            file.seek(start)
            assert file.read(length) + file.read(length) == data[start : start + 2 * length]
        assert file.seek(0, 2) == size


@on_each_store
def test_a_failed_write_leaves_the_old_file(folder):
    storage.write_bytes(path := f"{folder}/file", b"old")
    with pytest.raises(ZeroDivisionError), storage.create(path) as file:
        file.write(b"half")
        raise ZeroDivisionError
    assert [storage.read_bytes(path) for path in storage.walk(folder)] == [b"old"]


@on_each_store
def test_a_change_within_a_second_changes_the_stamp(folder):
    stamps = set()
    for content in (b"one", b"two", b"six"):
        storage.write_bytes(f"{folder}/file", content)
        assert storage.list_files(folder) == [storage.describe(f"{folder}/file")]
        stamps.add(storage.describe(f"{folder}/file").stamp)
    assert len(stamps) == 3


@on_each_store
def test_moving_removing_and_missing_files(folder):
    storage.write_bytes(f"{folder}/a/old", b"content")
    storage.write_bytes(f"{folder}/ab", b"a neighbour")
    storage.move(f"{folder}/a/old", f"{folder}/a/new")
    assert list(storage.walk(f"{folder}/a")) == [f"{folder}/a/new"]
    assert storage.read_bytes(f"{folder}/a/new") == b"content"
    storage.remove([f"{folder}/a/new", f"{folder}/a/old", f"{folder}/a*"])
    assert list(storage.walk(folder)) == [f"{folder}/ab"]
    assert not storage.exists(f"{folder}/a") and not storage.exists(folder.rpartition("/")[0])
    with pytest.raises(FileNotFoundError, match=f"{folder}/a/new"):
        storage.open_file(f"{folder}/a/new")


@pytest.mark.parametrize("folder", ["memory", S3], indirect=True)  # the GCS emulator ignores conditions
def test_a_conditional_write_has_one_winner(folder):
    store, path = storage.store_of(folder), f"{folder}/lock"
    store.replace(path, b"first", None)
    stamp = storage.describe(path).stamp
    store.replace(path, b"second", stamp)
    for stale in (None, stamp):
        with pytest.raises(FileExistsError):
            store.replace(path, b"late", stale)
    assert storage.read_bytes(path) == b"second"


@pytest.mark.parametrize("folder", ["memory", S3], indirect=True)
def test_a_file_that_is_replaced_gives_no_mixed_bytes(folder):
    storage.write_bytes(path := f"{folder}/input", bytes(2 << 20))
    listed = storage.describe(path)
    with storage.open_file(path) as file:
        file.read(10)
        storage.write_bytes(path, b"\1" * (2 << 20))
        with pytest.raises(InputError, match=f"{path} was replaced"):
            file.read()
    with pytest.raises(InputError, match="was replaced"), storage.open_file(listed) as file:
        file.read(10)  # as a task does that starts later than another on the same input


@on_each_store
def test_globs_match_as_they_do_on_a_disk(folder, tmp_path):
    for name in ("a.txt", "b.zst", ".c.txt", "x/a.txt", "x/y/d.txt", "x/.z/e.txt", "xy/f.zst"):
        storage.write_bytes(f"{tmp_path}/{name}", b"")
        storage.write_bytes(f"{folder}/{name}", b"")
    for pattern in (
        "*",
        "**",
        "**/*.txt",
        "x*/*",
        "x/**",
        "x/**/d.txt",
        "[ab].???",
        ".*",
        "a.txt",
        "a",
        "x/**/y",
    ):
        local = [name for name in glob.glob(pattern, root_dir=tmp_path, recursive=True) if "." in name]
        assert [file.path for file in storage.match(f"{folder}/{pattern}")] == [
            f"{folder}/{name}" for name in sorted(local)
        ], pattern


def test_reading_in_order_takes_few_requests_and_jumping_takes_few_bytes(memory):
    storage.write_bytes("s3://bucket/file", bytes(40 << 20))
    with storage.open_file("s3://bucket/file") as file:
        while file.read(4096):
            pass
        assert len(memory.reads) < 10 and sum(memory.reads) == 40 << 20
        memory.reads.clear()
        for megabyte in range(40):
            file.seek(megabyte << 20)
            file.read(100)
        assert sum(memory.reads) == 40 * (64 << 10)


@pytest.mark.parametrize(
    "path", ["https://me:secret@localhost/file", "s3://key:secret@bucket/file", "gs:///x"]
)
def test_a_path_that_names_no_bucket_is_refused_without_its_password(path):
    with pytest.raises(UsageError) as refusal:
        storage.exists(path)
    assert "secret" not in str(refusal.value)
