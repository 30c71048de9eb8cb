"""`--redo` deletes a stage's earlier work while the stage is planned."""

import os

from webtext.pipeline.engine.build import Build, run_folder
from webtext.pipeline.io import storage


def clear(build: Build, folder: str) -> None:
    """Empties a folder once in a run. A cluster may plan a stage again, after its tasks have begun."""
    paths = list(storage.walk(folder))  # first: while there is no marker, no task has added to these
    marker = f"{run_folder(build)}/cleared-{os.path.basename(folder)}"
    if not build.clustered:
        storage.remove(paths)
    elif not storage.exists(marker):
        storage.remove(paths)
        storage.write_bytes(marker, b"")
