"""What must be done before PyTorch is imported."""

import os
from importlib.util import find_spec

from webtext.schemas.errors import UsageError


def prepare_torch() -> None:
    if not (find_spec("torch") and find_spec("transformers")):
        raise UsageError(
            'the probe needs PyTorch and transformers: in your clone, run pip install ".[train]"'
        )
    # Every step maps fresh memory for the logits. With huge pages, a CPU trains up to twice as fast.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
