"""A vector for each subword of a multilingual sentence encoder. Translations get vectors that are close."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Embeddings(NamedTuple):
    subwords: list[str]
    vectors: np.ndarray  # centred, and of length 1 on average


def load_embeddings(cache: Path) -> Embeddings:
    """Of the subwords that differ only in case, the one that the tokenizer lists first stays."""
    if not cache.exists():
        _encode_vocabulary(cache)
    stored, places = np.load(cache), {}
    for place, token in enumerate(stored["tokens"].tolist()):
        if not (token.startswith("<") and token.endswith(">")):
            places.setdefault(token.replace("▁", " ").lower(), place)
    vectors = stored["vectors"][list(places.values())]
    vectors -= vectors.mean(axis=0)
    return Embeddings(list(places), vectors / np.linalg.norm(vectors, axis=1).mean())


def _encode_vocabulary(cache: Path) -> None:
    """Encodes each token as a sentence of its own, as model2vec does."""
    import torch
    import transformers

    model = transformers.AutoModel.from_pretrained(ENCODER).eval().to(torch.bfloat16)
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
    ids = range(len(tokenizer))
    sentences = torch.tensor([[tokenizer.cls_token_id, each, tokenizer.sep_token_id] for each in ids])
    with torch.inference_mode():
        vectors = [model(batch).last_hidden_state.float().mean(1).numpy() for batch in sentences.split(512)]
    np.savez(cache, tokens=tokenizer.convert_ids_to_tokens(list(ids)), vectors=np.concatenate(vectors))
