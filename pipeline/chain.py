"""The whole job. This is the only place that says which stage follows which.

for each source:   links -> lookup -> crawl -> extract -> filter
all together:      dedup -> score -> select -> vocab -> shards -> publish
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from webtext.pipeline.engine.build import Branch, Inputs
from webtext.pipeline.engine.stage import RECORDS, Stage
from webtext.pipeline.engine.user_code import stages as users
from webtext.pipeline.engine.visibility import REQUEST
from webtext.pipeline.stages.crawl.common_crawl.stage import LOOKUP
from webtext.pipeline.stages.crawl.stage import CRAWL
from webtext.pipeline.stages.dedup.stage import DEDUP, dedup_stages
from webtext.pipeline.stages.extract.stage import EXTRACT
from webtext.pipeline.stages.filter.stage import FILTER
from webtext.pipeline.stages.links.stage import LINKS
from webtext.pipeline.stages.score.stage import SCORE, score_stages
from webtext.pipeline.stages.select.stage import select_stage, with_budget
from webtext.pipeline.stages.shards.stage import SHARDS, TEXT_SHARDS
from webtext.pipeline.stages.vocab.stage import VOCAB
from webtext.schemas.errors import UsageError
from webtext.schemas.settings import Settings

FOR_LINKS = [LINKS, LOOKUP, CRAWL]
FOR_EACH_SOURCE = [EXTRACT, FILTER]
SELECT = select_stage(VOCAB)
ALL_TOGETHER = [DEDUP, SCORE, SELECT, VOCAB, SHARDS]
OPEN_TO_USERS = (FILTER.name, DEDUP.name, SCORE.name, SELECT.name)  # a user's stage may follow these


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
    branches: Mapping[str, Branch],
    until: str | None = None,
    settings: Settings | None = None,
    own: Sequence[users.Stage] = (),
) -> list[Stage]:
    """The stages that take these branches as far as `until`. Publishing follows whichever is last."""
    settings = settings or Settings()
    stages = [
        replace(stage, branch=name)
        for name, branch in branches.items()
        for stage in _for_one_branch(branch.inputs, settings)
    ]
    order = stage_names(own)
    together = [*_all_together(settings), *map(users.engine_stage, own)]
    stages += sorted(together, key=lambda stage: order.index(stage.name))
    _check_needs(stages)
    return stages if until is None else _stopped_after(until, stages, order)


def cleaning_stages(settings: Settings) -> list[Stage]:
    """From files of text to the selected documents, with no tokenizer and no shards."""
    return _up_to(SELECT.name, [*FOR_EACH_SOURCE, *_all_together(settings)], stage_names())


def stage_names(own: Sequence[users.Stage] = ()) -> list[str]:
    """In order. Users' stages that follow the same one run as they are listed."""
    names = list(dict.fromkeys(stage.name for stage in (*FOR_LINKS, *FOR_EACH_SOURCE, *ALL_TOGETHER)))
    ours, places = set(names), [*OPEN_TO_USERS]
    for stage in own:
        users.check(stage)
        if stage.name in (*names, "publish", "run", "cache"):  # these name folders in work/
            raise UsageError(f"there is a stage named {stage.name} already: choose another name")
        if stage.after not in places:
            raise UsageError(f"the {stage.name} stage can follow {', '.join(places)}, but not {stage.after}")
        later = range(names.index(stage.after) + 1, len(names))
        names.insert(next(place for place in later if names[place] in ours), stage.name)
        places.append(stage.name)
    return names


def _check_needs(stages: Sequence[Stage]) -> None:
    given = {*REQUEST, RECORDS}
    for place, stage in enumerate(stages):
        for need in sorted(set(stage.needs) - given):
            later = next((other.name for other in stages[place + 1 :] if need in other.gives), None)
            hint = f"put it after {later}" if later else "list only the columns that stages add"
            raise UsageError(f"the {stage.name} stage needs `{need}`, which no stage before it gives: {hint}")
        given |= {stage.keeps, *stage.gives}


def _for_one_branch(inputs: Inputs, settings: Settings) -> list[Stage]:
    if not (inputs.reddit or inputs.urls):
        return FOR_EACH_SOURCE
    for_links = [stage for stage in FOR_LINKS if stage is not LOOKUP or settings.crawl.common_crawl]
    return for_links + FOR_EACH_SOURCE


def _all_together(settings: Settings) -> list[Stage]:
    """Each of the user's scores is a stage of its own."""
    select = with_budget(SELECT, VOCAB) if settings.select.tokens else SELECT
    return [*dedup_stages(settings.dedup), *score_stages(settings.scores), select, VOCAB, SHARDS]


def _stopped_after(until: str, stages: list[Stage], order: list[str]) -> list[Stage]:
    """A build that stops with clean text but no tokens still writes text/."""
    names = [name for name in order if any(stage.name == name for stage in stages)]
    if until not in names:
        raise UsageError(f"can't stop after {until!r}: with these inputs the stages are {', '.join(names)}")
    stages = _up_to(until, stages, order)
    if names.index(FILTER.name) <= names.index(until) < names.index(SHARDS.name):
        stages.append(TEXT_SHARDS)
    return stages


def _up_to(last: str, stages: list[Stage], order: list[str]) -> list[Stage]:
    return [stage for stage in stages if order.index(stage.name) <= order.index(last)]
