"""The step that names each document's language, and drops those in others than the chosen ones."""

import numpy as np
import pyarrow as pa

from webtext.pipeline.steps.identifier import language_id
from webtext.pipeline.steps.step import Columns, dropping
from webtext.schemas.errors import UsageError
from webtext.schemas.reasons.filter import FilterReason
from webtext.schemas.settings.filter import FilterSettings


def check_languages(settings: FilterSettings) -> None:
    known = [*language_id.known_languages(), language_id.UNDETERMINED]
    for code in settings.languages:
        if code not in known:
            raise UsageError(f"filter.languages: unknown language {code!r}. Known: {', '.join(known)}")


class Language:
    def __init__(self, settings: FilterSettings) -> None:
        self._wanted, self._min_fit = settings.languages, settings.min_language_fit

    def __call__(self, documents: pa.Table) -> Columns:
        guesses = language_id.identify(documents["text"])
        codes, needed = guesses.languages(self._min_fit), guesses.needed_fit(self._min_fit)
        details: list[str | None] = [None] * len(documents)
        for row in np.flatnonzero(np.isin(codes, self._wanted, invert=True)) if self._wanted else ():
            details[row] = self._detail(codes[row], guesses.nearest[row], guesses.fit[row], needed[row])
        found = {"language": codes, "measures": {"language_fit": guesses.fit}}
        return found | dropping(FilterReason.LANGUAGE, details)

    def _detail(self, code: str, nearest: str, fit: float, needed: float) -> str:
        if code != language_id.UNDETERMINED:
            return f"{nearest}: fit {fit:.3f}, not among {', '.join(self._wanted)} (filter.languages)"
        if fit:
            return f"und: fit to {nearest} {fit:.3f}, below {needed:.3g} (filter.min_language_fit)"
        return "und: no letters of a known language (filter.languages)"
