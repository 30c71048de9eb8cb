"""The step that names each document's language, and drops those in others than the chosen ones."""

from functools import lru_cache

import numpy as np
import pyarrow as pa

from webtext.pipeline.common import fasttext_models
from webtext.pipeline.io import storage
from webtext.pipeline.stages.filter.identifier.codes import UNDETERMINED
from webtext.pipeline.stages.filter.identifier.language_id import NAMED_MODELS, LanguageModel, open_identifier
from webtext.pipeline.stages.filter.step import Columns, dropping
from webtext.schemas.errors import UsageError
from webtext.schemas.reasons.filter import FilterReason
from webtext.schemas.settings.filter import FilterSettings

_open_once = lru_cache(maxsize=2)(open_identifier)  # a worker runs many tasks


def find_language_model(settings: FilterSettings, output: str) -> LanguageModel:
    """Runs on the driver. Downloads the model if need be, and refuses languages that it never names."""
    name = settings.language_model
    try:
        model = name if name in NAMED_MODELS else storage.describe(fasttext_models.fetch(name, output))
    except UsageError as error:
        raise UsageError(f'filter.language_model: {error} (or choose "builtin" or "langdetect")') from None
    known = sorted(open_identifier(model).codes() | {UNDETERMINED})
    for code in settings.languages:
        if code not in known:
            raise UsageError(f"filter.languages: unknown language {code!r}. Known: {', '.join(known)}")
    return model


class Language:
    def __init__(self, settings: FilterSettings, model: LanguageModel) -> None:
        self._wanted, self._min_fit = settings.languages, settings.min_language_fit
        self._identifier = _open_once(model)

    def __call__(self, documents: pa.Table) -> Columns:
        guesses = self._identifier.identify(documents["text"])
        codes, needed = guesses.languages(self._min_fit), guesses.needed_fit(self._min_fit)
        details: list[str | None] = [None] * len(documents)
        for row in np.flatnonzero(np.isin(codes, self._wanted, invert=True)) if self._wanted else ():
            details[row] = self._detail(codes[row], guesses.nearest[row], guesses.fit[row], needed[row])
        found = {"language": codes, "measures": {"language_fit": guesses.fit}}
        return found | dropping(FilterReason.LANGUAGE, details)

    def _detail(self, code: str, nearest: str, fit: float, needed: float) -> str:
        if code != UNDETERMINED:
            return f"{nearest}: fit {fit:.3f}, not among {', '.join(self._wanted)} (filter.languages)"
        if fit <= 0:
            return "und: no letters of a known language (filter.languages)"
        if nearest == UNDETERMINED or np.isinf(needed):
            return "und: nearest to a language that the model does not name (filter.language_model)"
        return f"und: fit to {nearest} {fit:.3f}, below {needed:.3g} (filter.min_language_fit)"
