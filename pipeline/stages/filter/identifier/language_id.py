"""Names the language of each text, with the model that `filter.language_model` chooses."""

from functools import cached_property
from importlib.resources import files
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import pyarrow as pa

from webtext.pipeline.common import fasttext_models
from webtext.pipeline.io.storage import File
from webtext.pipeline.stages.filter.identifier import profiles
from webtext.pipeline.stages.filter.identifier.codes import UNCLAIMED, UNDETERMINED, code_of, share_needed

Column: TypeAlias = pa.Array | pa.ChunkedArray
LanguageModel = str | File  # a name in NAMED_MODELS, or a fastText model


class Guesses(NamedTuple):
    nearest: np.ndarray  # the code of the likeliest language
    fit: np.ndarray  # 0 with no letters. For other models than ours, the probability
    needed: np.ndarray | float = 1.0  # the share of `filter.min_language_fit` that the fit must reach

    def needed_fit(self, min_fit: float) -> np.ndarray:
        """Infinite for a language that is never named."""
        needed = np.broadcast_to(self.needed, self.fit.shape)
        return np.multiply(needed, min_fit, where=np.isfinite(needed), out=needed.copy())

    def languages(self, min_fit: float) -> np.ndarray:
        return np.where((self.fit >= self.needed_fit(min_fit)) & (self.fit > 0), self.nearest, UNDETERMINED)


class Identifier(Protocol):
    def codes(self) -> set[str]: ...

    def identify(self, texts: Column) -> Guesses: ...


class Builtin:
    def codes(self) -> set[str]:
        return profiles.stored_codes() - set(UNCLAIMED)

    def identify(self, texts: Column) -> Guesses:
        nearest, fit = profiles.nearest(texts)
        return Guesses(nearest, fit, np.where(np.isin(nearest, UNCLAIMED), np.inf, share_needed(nearest)))


class Langdetect:
    def codes(self) -> set[str]:
        return {code_of(profile.name) for profile in (files("langdetect") / "profiles").iterdir()}

    @cached_property
    def factory(self) -> Any:
        from langdetect import detector_factory

        factory = detector_factory.DetectorFactory()
        factory.load_profile(detector_factory.PROFILES_DIRECTORY)
        factory.set_seed(0)  # it draws n-grams at random
        return factory

    def identify(self, texts: Column) -> Guesses:
        return _guesses([self._likeliest(text or "") for text in texts.to_pylist()])

    def _likeliest(self, text: str) -> tuple[str, float]:
        from langdetect import LangDetectException

        detector = self.factory.create()
        detector.append(text)
        try:
            best = detector.get_probabilities()[0]
        except (LangDetectException, IndexError):  # no letters, or no likely language
            return UNDETERMINED, 0
        return best.lang, best.prob


class FastText:
    def __init__(self, path: str) -> None:
        self.model = fasttext_models.load(path)

    def codes(self) -> set[str]:
        return set(map(code_of, self.model.labels))

    def identify(self, texts: Column) -> Guesses:
        labels, chances = self.model.predict(fasttext_models.as_lines(texts))
        best = zip(labels, chances, strict=True)
        return _guesses([(label[0], chance[0]) if label else (UNDETERMINED, 0) for label, chance in best])


NAMED_MODELS: dict[str, type[Identifier]] = {"builtin": Builtin, "langdetect": Langdetect}


def open_identifier(model: LanguageModel) -> Identifier:
    return NAMED_MODELS[model]() if isinstance(model, str) else FastText(model.path)


def _guesses(found: list[tuple[str, float]]) -> Guesses:
    codes = np.array([code_of(label) for label, _ in found], str)
    return Guesses(codes, np.array([chance for _, chance in found], float))
