"""Two builds, and one document in both."""

import math
import re
from typing import Any

from webtext.browse.differences import differences
from webtext.browse.session import NotFound, Session
from webtext.browse.views.document import MOST_CHARACTERS
from webtext.browse.views.documents import PAGE_ROWS, Query, number
from webtext.pipeline.common.ids import ID_LENGTH
from webtext.pipeline.corpus.diff import TAKEN_DOWN


def view(session: Session, query: Query) -> dict[str, Any]:
    if not (diff := session.diff):
        return {}
    change, reason, page = query.get("change", ""), query.get("reason", ""), number(query, "page", 1, least=1)
    total = sum(
        group.documents
        for group in diff.groups
        if group.reason != TAKEN_DOWN and change in ("", group.change) and reason in ("", group.reason)
    )
    rows = diff.page(change, reason, (page - 1) * PAGE_ROWS, PAGE_ROWS)
    return {"diff": diff, "rows": rows, "total": total, "page": page, "pages": math.ceil(total / PAGE_ROWS)}


def versions(session: Session, query: Query, id: str) -> dict[str, Any]:
    rows = session.diff.versions(id) if session.diff and re.fullmatch(f"[0-9a-f]{{{ID_LENGTH}}}", id) else []
    if not any(rows):
        raise NotFound("Neither build has such a document.")
    texts = [row["text"] for row in rows if row and row["text"]] or [""]
    runs = differences(texts[0][:MOST_CHARACTERS], texts[-1][:MOST_CHARACTERS])
    row = max(filter(None, rows), key=lambda row: bool(row["text"]))
    return {"rows": rows, "row": row, "runs": runs, "is_cut": max(map(len, texts)) > MOST_CHARACTERS}
