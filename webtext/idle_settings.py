"""Finds the settings that were changed but can have no effect, such as `links.min_karma` with no dump."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from webtext.pipeline.engine.build import Build, Inputs
from webtext.pipeline.stages.select.judging import uses_rank
from webtext.pipeline.stages.select.rules import Rule, splits_of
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
    "extract.skip_generated": ("text",),
    "extract.mend_encoding": ("text",),
    "extract.pdf": Inputs._fields,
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
    for key, cause in _idle_in_select(build):
        by_cause.setdefault(cause, []).append(key)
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
    return None


def _idle_in_select(build: Build) -> Iterator[tuple[str, str]]:
    rules = [rule for split in splits_of(build) for rule in split.rules]
    for name in "by", "group":
        in_use = {getattr(rule, name) for rule in rules if _orders(rule, name)}
        idle = (getattr(rule, name) for rule in rules if getattr(rule, name) not in in_use)
        yield from (
            (each.setting, "without select.top or select.tokens") for each in dict.fromkeys(idle) if each
        )
    if all(rule.tokens is None or rule.copies for rule in rules):
        has_budget = any(rule.tokens is not None for rule in rules)
        cause = "where select.copies is set" if has_budget else "without select.tokens"
        if build.settings.select.epochs != 1:
            yield "select.epochs", cause
        for name, own in build.settings.sources.items():
            keys = ["epochs"] if has_budget else ["weight", "epochs"]
            yield from (
                (f"sources.{name}.{key}", cause) for key in keys if getattr(own, key) not in (1, None)
            )


def _orders(rule: Rule, name: str) -> bool:
    """Whether `by` or `group` can change what this rule takes."""
    return rule.top < 1 or rule.tokens is not None or uses_rank(rule) or (name == "by" and rule.has_cut)
