"""The dedup stage. Steps on pieces of the corpus trade records with steps on partitions of the buckets."""

from webtext.pipeline.dedup import buckets, verdicts, verify
from webtext.pipeline.dedup.pieces import bucket_bytes, pieces, recipe
from webtext.pipeline.engine.stage import Stage, Step, partitions

DEDUP = Stage(
    "dedup",
    version=1,
    needs=("filter",),
    recipe=recipe,
    input_bytes=bucket_bytes,
    steps=(
        Step(buckets.sign_documents, over=pieces, weight=12),
        Step(buckets.add_up_buckets, over=partitions, weight=2),
        Step(buckets.nominate_leaders, over=pieces, weight=2),
        Step(buckets.elect_leaders, over=partitions),
        Step(verify.choose_rivals, over=pieces),
        Step(verify.send_texts, over=pieces, weight=5),
        Step(verify.compare_texts, over=pieces, weight=8),  # and the first round
        *[Step(verdicts.next_round, over=pieces)] * (verdicts.ROUNDS - 2),
        Step(verdicts.last_round, over=pieces),
        Step(verdicts.write_results, over=pieces, weight=12),
    ),
)
