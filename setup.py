"""Installs the top-level folders under `webtext.`, where they can't collide with a user's modules."""

from setuptools import find_packages, setup

FOLDERS = ("kernels", "pipeline", "schemas", "tokenizer")

setup(
    package_dir={"webtext": "webtext"} | {f"webtext.{folder}": folder for folder in FOLDERS},
    packages=[
        "webtext",
        *(f"webtext.{package}" for package in find_packages("webtext", exclude=[f"{f}*" for f in FOLDERS])),
        *(f"webtext.{folder}" for folder in FOLDERS),
        *(f"webtext.{folder}.{package}" for folder in FOLDERS for package in find_packages(folder)),
    ],
    package_data={
        "": ["py.typed", "*.npz", "*.txt", "*.toml", "presets/*.toml", "*.jinja", "templates/*", "static/*"]
    },
)
