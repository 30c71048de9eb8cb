"""How long the crawl will take at its pace, said before it starts."""

from collections import Counter
from collections.abc import Iterable

import pyarrow as pa

from webtext.pipeline.common import urls
from webtext.pipeline.io.readers.bodies import PDF_TYPE
from webtext.pipeline.stages.crawl.visits import Visit
from webtext.schemas.settings.crawl import CrawlSettings

FORECAST = "forecast"
HOSTS_PER_DOMAIN = 10  # a domain gets no more requests than this many hosts would

_COUNTED, _SHOWN = 50, 3


def largest(hosts: pa.ChunkedArray, due: Iterable[Visit] = ()) -> pa.Table:
    """The number of links in all, of PDFs, and of the largest hosts and domains. Tasks' tables add up."""
    by_host = Counter(hosts.to_pylist())
    by_domain: Counter[str] = Counter()
    for host, links in by_host.items():
        by_domain[urls.registrable_domain(host)] += links
    rows = [("all", "", len(hosts)), ("pdf", "", sum(map(_is_pdf, due)))] if by_host else []
    for kind, counts in (("host", by_host), ("domain", by_domain)):
        rows += [(kind, name, links) for name, links in counts.most_common(_COUNTED)]
    return pa.Table.from_pylist([dict(zip(("kind", "name", "links"), row, strict=True)) for row in rows])


def _is_pdf(visit: Visit) -> bool:
    """By an earlier answer, or by its name."""
    return visit.detail == PDF_TYPE or visit.target.partition("?")[0][-4:].lower() == ".pdf"


def describe(forecast: pa.Table, settings: CrawlSettings) -> str:
    counts: Counter[tuple[str, str]] = Counter()
    for row in forecast.to_pylist():
        counts[row["kind"], row["name"]] += row["links"]
    total, pdfs = counts.pop(("all", "")), counts.pop(("pdf", ""))
    pace = {"host": settings.delay, "domain": settings.delay / HOSTS_PER_DOMAIN}
    slowest: dict[str, tuple[float, int]] = {}
    for kind, name in sorted(counts, key=lambda key: (-counts[key] * pace[key[0]], -counts[key], key)):
        links = counts[kind, name]
        is_named = kind == "domain" and name in map(urls.registrable_domain, slowest)
        if len(slowest) < _SHOWN and not is_named:
            slowest.setdefault(name, (links * pace[kind], links))
    seconds = max(total / settings.max_rate, *(seconds for seconds, _ in slowest.values()))
    hosts = ", ".join(f"{name} ({links:,} in {_duration(time)})" for name, (time, links) in slowest.items())
    text = f"Links to fetch: {total:,}, in {_duration(seconds)} or more if all are served at this pace."
    text += f" Largest hosts: {hosts}."
    if pdfs:
        text += f" PDFs among them: {pdfs:,}. extract.pdf=false keeps those out."
    if settings.max_hours is not None:
        text += f" The crawl ends after {_duration(settings.max_hours * 3600)}, best karma first."
    elif seconds > 3600:
        text += " crawl.max_hours ends it sooner, best karma first."
    if seconds > 600 and not settings.contact:
        text += " Set crawl.contact, so that site owners can reach you."
    return text


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.0f} s"
