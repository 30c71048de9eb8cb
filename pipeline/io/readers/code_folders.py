"""Folders of code, and the files in them that their authors did not write."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from webtext.pipeline.io.readers.folders import root_and_names
from webtext.pipeline.io.readers.formats import Format, ending_of, format_by_name
from webtext.pipeline.io.readers.streams import plain_name
from webtext.pipeline.io.storage import File
from webtext.schemas.reasons.extract import ExtractReason

LEAST_CODE_SHARE = 0.1  # of a folder's files
HEADER_CHARACTERS = 4000
MINIFIED_LINE = 500  # characters

_WEB_ENDINGS = {"js", "mjs", "cjs", "css"}  # which tools minify
_OTHER_ENDINGS = "jsx vue svelte scss php rb pl r m jl hs ml ex erl clj dart zig f90"
_MORE_CODE_ENDINGS = {*_WEB_ENDINGS, *_OTHER_ENDINGS.split()}
_PACKAGE_FOLDERS = {"node_modules", "bower_components", "jspm_packages", "site-packages", "dist-packages"}
# Outside a folder of code, these names may mean anything.
_VENDORED_FOLDER = re.compile(
    r"_?vendor(?:ed|s)?|(?:third|3rd)[-_]?party|extern(?:als?)?|deps|venv|virtualenv|(?-i:Pods|Carthage|Godeps)",
    re.I,
)
_GENERATED_FOLDER = re.compile(r"dist|htmlcov|CMakeFiles|_*generated_*|.+\.(?:egg|dist)-info")
_GENERATED_NAMES = {
    "minified": r"[.-]min\.[mc]?(?:js|css)|\.(?:bundle|chunk)\.(?:js|css)",
    "a source map": r"\.(?:[mc]?js|css|ts)\.map",
    "a lock file": r"\.lock|-lock\.(?:json|yaml)|\.lock\.json|^npm-shrinkwrap\.json|^go\.sum",
    "certificates": r"\.(?:crt|cer|ca-bundle)|^ca-?(?:certs?|bundle)\.pem",
    "written by a program": r"_pb2(?:_grpc)?\.pyi?|\.pb\.(?:go|cc|h|swift)"
    r"|\.designer\.cs|\.g\.dart|\.generated\.\w+",
}
_GENERATED_NAME = {detail: re.compile(f"(?:{end})$", re.I) for detail, end in _GENERATED_NAMES.items()}
_LEADING_COMMENTS = re.compile(
    r'(?:\s|(?:#|//|--|;|%|<\?)[^\n]*|/\*.*?(?:\*/|\Z)|<!--.*?-->|""".*?""")*+', re.S
)
_GENERATED_NOTICE = re.compile(
    r"^\W*@generated\b|<auto-?generated"
    r"|generated\b.{0,200}\n?.{0,80}\b(?:do not|don't) (?:edit|modify)"
    r"|do not (?:edit|modify)\b.{0,80}\n?.{0,80}generated"
    r"|^\W*(?:this|the following) (?:\w+ )?(?:file|code|module) (?:is|was|has been) "
    r"(?:auto(?:matically)?[- ]?)?generated"
    r"|^\W*(?:auto(?:matically)?[- ]?generated (?:by|from|file|code)|(?-i:Generated) by)\b",
    re.I | re.M,
)
_SOURCE_MAP = re.compile(r'\s*\{\s*"version"\s*:\s*3\s*,.*?"(?:sources|mappings)"\s*:', re.S)
_CERTIFICATE = re.compile(r"^-----BEGIN CERTIFICATE-----[\w+/=\s]+", re.M)


class Verdict(NamedTuple):
    reason: ExtractReason
    detail: str


def is_code(file: File) -> bool:
    return format_by_name(file) is Format.SOURCE or ending_of(file) in _MORE_CODE_ENDINGS


def is_code_folder(files: Sequence[File]) -> bool:
    return sum(map(is_code, files)) >= LEAST_CODE_SHARE * len(files)


def is_vendor_folder(name: str) -> bool:
    return name in _PACKAGE_FOLDERS or bool(_VENDORED_FOLDER.fullmatch(name))


def judge_path(file: File, *, in_code_folder: bool) -> Verdict | None:
    """Only the path below the folder that the user named counts."""
    for name in root_and_names(file)[1]:
        if name in _PACKAGE_FOLDERS or (in_code_folder and is_vendor_folder(name)):
            return Verdict(ExtractReason.VENDORED, f"in {name}/")
        if in_code_folder and _GENERATED_FOLDER.fullmatch(name):
            return Verdict(ExtractReason.GENERATED, f"in {plain_name(name)}/")
    return judge_name(file) if in_code_folder else None


def judge_name(file: File) -> Verdict | None:
    name = plain_name(file.name)
    details = (detail for detail, pattern in _GENERATED_NAME.items() if pattern.search(name))
    return next((Verdict(ExtractReason.GENERATED, detail) for detail in details), None)


def why_generated(file: File, text: str) -> str | None:
    """By its content. A notice counts only in the first comments, as a generator's source quotes one too."""
    if "-----BEGIN CERT" in text and 2 * sum(map(len, _CERTIFICATE.findall(text))) > len(text):
        return "certificates"
    if format_by_name(file) is Format.TEXT:
        return None
    start = text[:HEADER_CHARACTERS]
    if _SOURCE_MAP.match(start):
        return "a source map"
    if ending_of(file) in _WEB_ENDINGS:
        long_lines = (line for line in text.split("\n") if len(line) > MINIFIED_LINE)
        if 2 * sum(len(line) for line in long_lines if 10 * line.count(" ") < len(line)) > len(text):
            return "minified"
    comments = _LEADING_COMMENTS.match(start)
    return "written by a program" if comments and _GENERATED_NOTICE.search(comments[0]) else None
