"""The graph that a cluster gets, run in this process with a trace of what its shuffles carry."""

import threading
from collections import defaultdict
from contextlib import ExitStack
from typing import NamedTuple

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.pipeline import PipelineVisitor
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from webtext.pipeline.engine.executors import jobs
from webtext.pipeline.engine.executors.beam import references, relay, transforms
from webtext.pipeline.engine.executors.beam.logs import quiet_beam

_sizes, _lock = defaultdict(list), threading.Lock()


class Shuffle(NamedTuple):
    label: str
    groups: bool  # whether it is a GroupByKey, and not a Reshuffle
    sizes: list[int]  # of each element, as its coder writes it


def pipeline_of(build, stages, **options):
    pipeline = beam.Pipeline(FnApiRunner(), PipelineOptions([], pipeline_type_check=False))
    transforms.add_stages(pipeline, build, stages, **options)
    return pipeline


def run(build, stages, pipeline=None):
    """Returns the stages' records."""
    jobs.register(build.output, jobs.Job(build.run_id, "test", ""))
    with quiet_beam(), ExitStack() as stack:
        stack.callback(lambda: relay._pools.pop(build.run_id).__exit__())
        (pipeline or pipeline_of(build, stages)).run()
    return references.load_result(build)


def run_traced(build, stages):
    """Returns the stages' records, and the shuffles in order."""
    pipeline, shuffles = pipeline_of(build, stages), []

    class Finder(PipelineVisitor):
        def enter_composite_transform(self, node):
            is_within_last = shuffles and node.full_label.startswith(f"{shuffles[-1].full_label}/")
            if isinstance(node.transform, beam.Reshuffle | beam.GroupByKey) and not is_within_last:
                shuffles.append(node)

        visit_transform = enter_composite_transform

    pipeline.visit(Finder())
    for number, node in enumerate(shuffles):
        coder = beam.coders.registry.get_coder(node.inputs[0].element_type)
        node.inputs[0] | f"Trace {number}" >> beam.Map(_note_size, coder, number)
    _sizes.clear()
    records = run(build, stages, pipeline)
    return records, [
        Shuffle(node.full_label, isinstance(node.transform, beam.GroupByKey), _sizes[number])
        for number, node in enumerate(shuffles)
    ]


def _note_size(element, coder, shuffle):
    with _lock:
        _sizes[shuffle].append(len(coder.encode(element)))
