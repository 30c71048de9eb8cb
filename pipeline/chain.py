"""The whole job.

--reddit, --urls     --warc, --html     --text
      |                    |              |
    links -> crawl ---> extract ------> filter -> dedup -> vocab -> shards
"""

from webtext.pipeline.crawl.stage import CRAWL
from webtext.pipeline.dedup.stage import DEDUP
from webtext.pipeline.engine.build import Inputs
from webtext.pipeline.engine.stage import Stage
from webtext.pipeline.extract.stage import EXTRACT
from webtext.pipeline.links.stage import LINKS
from webtext.pipeline.shards.stage import shards_stage
from webtext.pipeline.steps.stage import FILTER
from webtext.pipeline.vocab.stage import VOCAB
from webtext.schemas.errors import UsageError

SHARDS = shards_stage("dedup", with_tokens=True)


def chain(inputs: Inputs, until: str) -> list[Stage]:
    """The stages that take these inputs as far as `until`."""
    fetching = [LINKS, CRAWL] if inputs.reddit or inputs.urls else []
    stages = [*fetching, EXTRACT, FILTER, DEDUP, VOCAB, SHARDS]
    names = [stage.name for stage in stages]
    if until not in names:
        raise UsageError(f"can't stop after {until!r}: with these inputs the stages are {', '.join(names)}")
    stages = stages[: names.index(until) + 1]
    if until in ("filter", "dedup", "vocab"):
        stages.append(shards_stage("filter" if until == "filter" else "dedup", with_tokens=False))
    return stages
