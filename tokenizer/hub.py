"""Downloads tokenizers and models from the Hugging Face hub, into its library's cache.

No message quotes the library's own, which may hold a signed URL.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from webtext.schemas.errors import UsageError

PAUSES = (0.5, 2.0, 5.0)  # seconds before each new try at the hub's CDN, which gives a passing 403

Result = TypeVar("Result")


class HubUnreachable(UsageError):
    """No answer came, and the cache does not have what was asked for."""


def download(repository: str, name: str) -> Path | None:
    """None if the repository has no file of this name."""
    from huggingface_hub import hf_hub_download

    return _ask(repository, lambda: Path(hf_hub_download(repository, name)))


def file_names(repository: str) -> list[str]:
    from huggingface_hub import list_repo_files

    return _ask(repository, lambda: list_repo_files(repository)) or []


def _ask(repository: str, request: Callable[[], Result]) -> Result | None:
    from huggingface_hub import errors

    pauses = list(PAUSES)
    while True:
        try:
            return request()
        except errors.HFValidationError:
            raise UsageError(f"{repository} is no file or folder, and no name on the hub") from None
        except Exception as error:
            response = getattr(error, "response", getattr(error.__cause__, "response", None))
            if response is not None and _says_no_such_file(response):
                return None
            if response is None or _is_from_hub(response) or not pauses:
                raise _explain(repository, error, response) from None
            time.sleep(pauses.pop(0))


def _says_no_such_file(response: Any) -> bool:
    """A mirror may send no code."""
    code = response.headers.get("X-Error-Code", "EntryNotFound")
    return response.status_code == 404 and code == "EntryNotFound" and _is_from_hub(response)


def _is_from_hub(response: Any) -> bool:
    from huggingface_hub import constants

    return urlsplit(str(response.url)).hostname == urlsplit(constants.ENDPOINT).hostname


def _explain(repository: str, error: Exception, response: Any) -> Exception:
    if isinstance(error, OSError) and error.filename:  # the cache's disk, and not the network
        return error
    start = f"{repository} is no file or folder, and"
    if response is None:
        advice = "check the network, the proxy and HF_HUB_OFFLINE"
        return HubUnreachable(f"{start} the hub could not be reached ({type(error).__name__}): {advice}")
    status = response.status_code
    if not _is_from_hub(response):
        return UsageError(f"the hub has {repository}, but its CDN answered {status}: try again later")
    advice = "try again later"
    if status in (401, 403, 404):
        advice = "check the name, or for a private or gated model set HF_TOKEN"
    return UsageError(f"{start} the hub answered {status}: {advice}")
