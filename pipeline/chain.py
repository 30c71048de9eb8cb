"""The whole job. This is the only place that says which stage follows which.

for each source:   links -> lookup -> crawl -> extract -> filter
all together:      dedup -> score -> select -> vocab -> shards -> publish
"""

from collections.abc import Mapping
from dataclasses import replace

from webtext.pipeline.engine.build import Branch, Inputs
from webtext.pipeline.engine.stage import Stage
from webtext.pipeline.stages.crawl.common_crawl.stage import LOOKUP
from webtext.pipeline.stages.crawl.stage import CRAWL
from webtext.pipeline.stages.dedup.stage import DEDUP
from webtext.pipeline.stages.extract.stage import EXTRACT
from webtext.pipeline.stages.filter.stage import FILTER
from webtext.pipeline.stages.links.stage import LINKS
from webtext.pipeline.stages.score.stage import SCORE, score_stages
from webtext.pipeline.stages.select.stage import select_stage
from webtext.pipeline.stages.shards.stage import SHARDS, TEXT_SHARDS
from webtext.pipeline.stages.vocab.stage import VOCAB
from webtext.schemas.errors import UsageError
from webtext.schemas.settings import Settings

FOR_LINKS = [LINKS, LOOKUP, CRAWL]
FOR_EACH_SOURCE = [EXTRACT, FILTER]
SELECT = select_stage(VOCAB)
ALL_TOGETHER = [DEDUP, SCORE, SELECT, VOCAB, SHARDS]


def branches_of(sources: Mapping[str, Inputs]) -> dict[str, Branch]:
    """A source's links, archives and files each get a branch, so that a change to one leaves the others."""
    branches: dict[str, Branch] = {}
    for source, inputs in sources.items():
        kinds = {
            "links": Inputs(reddit=inputs.reddit, urls=inputs.urls),
            "archives": Inputs(warc=inputs.warc),
            "files": Inputs(html=inputs.html, text=inputs.text),
        }
        branches |= {f"{source}/{kind}": Branch(source, some) for kind, some in kinds.items() if any(some)}
    return branches


def chain(
    branches: Mapping[str, Branch], until: str | None = None, settings: Settings | None = None
) -> list[Stage]:
    """The stages that take these branches as far as `until`. Publishing follows whichever is last."""
    settings = settings or Settings()
    stages = [
        replace(stage, branch=name)
        for name, branch in branches.items()
        for stage in _for_one_branch(branch.inputs, settings)
    ]
    stages += _all_together(settings)
    return stages if until is None else _stopped_after(until, stages)


def cleaning_stages(settings: Settings) -> list[Stage]:
    """From files of text to the selected documents, with no tokenizer and no shards."""
    return _up_to(SELECT.name, [*FOR_EACH_SOURCE, *_all_together(settings)])


def stage_names() -> list[str]:
    return [stage.name for stage in (*FOR_LINKS, *FOR_EACH_SOURCE, *ALL_TOGETHER)]


def _for_one_branch(inputs: Inputs, settings: Settings) -> list[Stage]:
    if not (inputs.reddit or inputs.urls):
        return FOR_EACH_SOURCE
    for_links = [stage for stage in FOR_LINKS if stage is not LOOKUP or settings.crawl.common_crawl]
    return for_links + FOR_EACH_SOURCE


def _all_together(settings: Settings) -> list[Stage]:
    """Each of the user's scores is a stage of its own."""
    stages: list[Stage] = []
    for stage in ALL_TOGETHER:
        stages += score_stages(settings.scores) if stage is SCORE else [stage]
    return stages


def _stopped_after(until: str, stages: list[Stage]) -> list[Stage]:
    """A build that stops with clean text but no tokens still writes text/."""
    names = [name for name in stage_names() if any(stage.name == name for stage in stages)]
    if until not in names:
        raise UsageError(f"can't stop after {until!r}: with these inputs the stages are {', '.join(names)}")
    stages = _up_to(until, stages)
    if names.index(FILTER.name) <= names.index(until) < names.index(SHARDS.name):
        stages.append(TEXT_SHARDS)
    return stages


def _up_to(last: str, stages: list[Stage]) -> list[Stage]:
    order = stage_names()
    return [stage for stage in stages if order.index(stage.name) <= order.index(last)]
