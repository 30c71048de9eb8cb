"""What must be done before PyTorch is imported."""

import os

from webtext.schemas import extras


def prepare_torch() -> None:
    extras.require("train", "the probe")
    # Every step maps fresh memory for the logits. With huge pages, a CPU trains up to twice as fast.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
