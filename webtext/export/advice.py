"""What a format needs in order to tell a trainer's user what to set."""

import math
import shlex
from typing import NamedTuple

from webtext.pipeline.corpus.dataset import Dataset

RANKS = 8  # the GPUs of one machine
CONTEXT = 1024
GPT2_TOKENS, GPT2_PADDED, GPT2_END_OF_TEXT = 50257, 50304, 50256
GPT2_MERGES = "1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5"  # the SHA-256 of merges.txt


class Export(NamedTuple):
    dataset: Dataset
    folder: str
    training: str  # the name of the split to train on

    @property
    def splits(self) -> tuple[str, str]:
        return self.training, "validation"

    @property
    def vocab_size(self) -> int:
        return self.dataset.manifest.vocab_size or 0

    @property
    def end_of_text(self) -> int:
        return self.dataset.manifest.end_of_text or 0

    def tokens(self, split: str) -> int:
        return self.dataset.manifest.tokens(split)

    def path(self, name: str) -> str:
        """As a shell's argument."""
        return shlex.quote(f"{self.folder}/{name}")

    @property
    def padded_vocab_size(self) -> int:
        return -(-self.vocab_size // 128) * 128

    def how_to_hold_out(self, validation_tokens: int) -> str:
        """Documents are held out by chance and differ in length, so the fraction has room to spare."""
        manifest = self.dataset.manifest
        documents = sum(manifest.rows("tokens", split) for split in self.splits)
        expected = validation_tokens / sum(map(self.tokens, self.splits)) * documents
        fraction = math.ceil(1000 * (1.1 * expected + 4 * math.sqrt(expected) + 4) / documents) / 1000
        if fraction > 0.3:  # each of two training files must be as long
            return f"That takes {validation_tokens:,} validation tokens: build from more text."
        setting = f"--set shards.validation_fraction={fraction:g}"
        return f"For {validation_tokens:,} validation tokens, build with {setting}"

    def how_samples_decode(self, who: str) -> str:
        has_its_merges = any(file.sha256 == GPT2_MERGES for file in self.dataset.manifest.files)
        if self.vocab_size == GPT2_TOKENS and has_its_merges:
            return f"{who} decodes samples with GPT-2's tokenizer, which is this corpus's."
        return f"{who} decodes samples with GPT-2's tokenizer, which garbles them. {self.how_to_decode}"

    @property
    def how_to_decode(self) -> str:
        return f"Decode ids with: webtext tokenizer decode -t {self.path('tokenizer')}"
