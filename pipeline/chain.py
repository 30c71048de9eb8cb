"""The whole job. This is the only place that says which stage follows which.

for each source:   links -> lookup -> crawl -> extract -> filter
all together:      dedup -> score
for each choice:   select -> vocab -> budget -> shards -> publish
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from webtext.pipeline.engine.build import Branch, Inputs
from webtext.pipeline.engine.stage import RECORDS, Stage
from webtext.pipeline.engine.user_code import stages as users
from webtext.pipeline.engine.visibility import REQUEST
from webtext.pipeline.stages.budget.stage import BUDGET
from webtext.pipeline.stages.crawl.common_crawl.stage import LOOKUP
from webtext.pipeline.stages.crawl.stage import CRAWL
from webtext.pipeline.stages.dedup.stage import DEDUP, dedup_stages
from webtext.pipeline.stages.extract.stage import EXTRACT
from webtext.pipeline.stages.filter.later_masking import LaterMasking
from webtext.pipeline.stages.filter.stage import FILTER
from webtext.pipeline.stages.holdout.stage import HOLDOUT, for_text_only
from webtext.pipeline.stages.links.stage import LINKS
from webtext.pipeline.stages.score.stage import SCORE, score_stages
from webtext.pipeline.stages.select.counting import attributes_stage
from webtext.pipeline.stages.select.rules import reads_builtin_scores
from webtext.pipeline.stages.select.stage import SELECT, select_stage
from webtext.pipeline.stages.shards.stage import SHARDS, TEXT_SHARDS
from webtext.pipeline.stages.vocab.rates import RATES
from webtext.pipeline.stages.vocab.stage import VOCAB
from webtext.schemas.errors import UsageError
from webtext.schemas.settings import Settings

FOR_LINKS = [LINKS, LOOKUP, CRAWL]
FOR_EACH_SOURCE = [EXTRACT, FILTER]
ALL_TOGETHER = [DEDUP, SCORE, SELECT, VOCAB, BUDGET, SHARDS]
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
    together = _all_together(settings, own, until)
    together += [users.engine_stage(stage, LaterMasking.of(settings)) for stage in own]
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


def _all_together(
    settings: Settings, own: Sequence[users.Stage] = (), until: str | None = None
) -> list[Stage]:
    """Each of the user's scores is a stage of its own."""
    order = stage_names(own)
    added = [
        name for stage in own if order.index(stage.name) < order.index(SELECT.name) for name in stage.gives
    ]
    has_budget = settings.select.tokens or any(split.tokens for split in settings.splits.values())
    attributes = attributes_stage(recounts="text" in added or bool(settings.dedup.passage_words))
    select, vocab = [attributes, select_stage(added)], [HOLDOUT, VOCAB, RATES]
    is_needed = until == SCORE.name or any(set(stage.needs) & set(SCORE.gives) for stage in own)
    is_scored = settings.shards.builtin_scores or is_needed or reads_builtin_scores(settings)
    pool = [*dedup_stages(settings.dedup), *[SCORE] * is_scored, *score_stages(settings.scores)]
    return [*pool, *select, *vocab, *[BUDGET] * bool(has_budget), SHARDS]


def _stopped_after(until: str, stages: list[Stage], order: list[str]) -> list[Stage]:
    """A build that stops with clean text but no tokens still writes text/, with its validation split.

    To users a budget is a part of select, so one that gets that far is filled.
    """
    names = [name for name in order if any(stage.name == name for stage in stages)]
    if until not in names:
        raise UsageError(f"can't stop after {until!r}: with these inputs the stages are {', '.join(names)}")
    reached = _up_to(until, stages, order)
    if not names.index(FILTER.name) <= names.index(until) < names.index(SHARDS.name):
        return reached
    if names.index(until) < names.index(SELECT.name):
        attributes = next(stage for stage in stages if stage.name == SELECT.name)
        reached += [replace(attributes, name=SHARDS.name), for_text_only(is_selected=False)]
    elif BUDGET.name in names:
        reached += [stage for stage in stages[len(reached) :] if stage.name in (VOCAB.name, BUDGET.name)]
    elif HOLDOUT not in reached:
        reached.append(for_text_only(is_selected=True))
    return [*reached, TEXT_SHARDS]


def redone(names: Sequence[str]) -> tuple[str, ...]:
    """The stages that `--redo` runs again."""
    return (*names, *[BUDGET.name] * (SELECT.name in names))


def _up_to(last: str, stages: list[Stage], order: list[str]) -> list[Stage]:
    return [stage for stage in stages if order.index(stage.name) <= order.index(last)]
