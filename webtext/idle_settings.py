"""Finds the settings that were changed but can have no effect, such as `links.min_karma` with no dump."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from webtext.pipeline.engine.build import Build, Inputs
from webtext.schemas.configuration import changed
from webtext.schemas.settings import Settings
from webtext.schemas.settings.base import Section

# The kinds of input that settings act on. The first pattern that fits decides.
_ACTS_ON = {
    "links.*_domains": ("reddit", "urls", "warc", "text"),
    "links.*": ("reddit",),
    "crawl.common_crawl_url": Inputs._fields,
    "crawl.*": ("reddit", "urls"),
    "extract.*_field": ("text",),
    "extract.columns": ("text",),
    "extract.*": ("reddit", "urls", "warc", "html"),
}


def notes(build: Build) -> Iterator[str]:
    by_cause: dict[str, list[str]] = {}
    for key in changed(build.settings):
        _, source, own_key = key.split(".", 2) if key.startswith("sources.") else (None, None, key)
        branches = [branch for branch in build.branches.values() if source in (None, branch.source)]
        causes = [_why_idle(own_key, inputs, build.settings.of(name)) for name, inputs in branches]
        if causes and causes[0] and all(causes):
            by_cause.setdefault(causes[0], []).append(key)
    for name, own in build.settings.sources.items():
        for key in ("weight", "epochs"):
            if getattr(own, key) not in (1, None) and not build.settings.select.tokens:
                by_cause.setdefault("without select.tokens", []).append(f"sources.{name}.{key}")
    for cause, keys in by_cause.items():
        yield f"{', '.join(keys)} {'has' if len(keys) == 1 else 'have'} no effect {cause}"


def _why_idle(key: str, inputs: Inputs, settings: Settings) -> str | None:
    kinds = next((kinds for pattern, kinds in _ACTS_ON.items() if fnmatchcase(key, pattern)), Inputs._fields)
    if not any(getattr(inputs, kind) for kind in kinds):
        return "without " + " or ".join(f"--{kind}" for kind in kinds)
    section, name, *_ = *key.split("."), ""
    is_of_a_rule_set = section == "filter" and isinstance(getattr(settings.filter, name), Section)
    if is_of_a_rule_set and name not in settings.filter.rules:
        return f'unless filter.rules has "{name}"'
    if section == "vocab" and settings.vocab.pretrained and name != "pretrained":
        return "on a pretrained tokenizer"
    if key == "select.by" and settings.select.top == 1 and not settings.select.tokens:
        return "without select.top or select.tokens"
    return None
