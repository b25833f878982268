"""Requests to the Hub through its own client: the token, timeouts, and what each failure means."""

import errno
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from explorer.core.errors import ExplorerError, LoadingWarning, one_line
from explorer.loading.hub.address import Address
from explorer.runtime import policy, progress

Result = TypeVar("Result")
UNWRITABLE = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EPERM, errno.ENOTDIR)


class Unreachable(ExplorerError):
    """The Hub gave no answer at all, as when there is no network."""


class CacheUnwritable(ExplorerError):
    """The cache is full or read-only."""


@contextmanager
def explaining_hub_errors(address: Address) -> Iterator[None]:
    try:
        yield
    except ExplorerError:
        raise
    except Exception as error:
        raise _explained(address, error) from error


def _explained(address: Address, error: BaseException) -> ExplorerError:
    from huggingface_hub import constants, errors

    # The client reports a refused file as one that its cache lacks.
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, OSError) and error.errno in UNWRITABLE:
        return CacheUnwritable(
            f"{address.repo} cannot be saved in {error.filename or constants.HF_HUB_CACHE}: "
            f"{error.strerror}. Make room there, or set HF_HUB_CACHE to a writable folder."
        )
    status = getattr(getattr(error, "response", None), "status_code", None)
    return (ExplorerError if status else Unreachable)(_message(address, error, status))


def _message(address: Address, error: BaseException, status: int | None) -> str:
    from huggingface_hub import errors

    repo, public = address.repo, policy.current().public
    by_hand = "This public page cannot sign in: download its files and drop them here."
    if isinstance(error, errors.GatedRepoError):
        fix = by_hand if public else "Accept its terms on huggingface.co and set HF_TOKEN."
        return f"{repo} is gated. {fix}"
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{repo} has no revision {address.revision}. Check the part after the @."
    if status and isinstance(error, errors.EntryNotFoundError):
        return f"{repo} has no file {address.path}. Check the address."
    if status == 401 and _is_about_the_token(error) and not public:
        return (
            f"The Hub refused your token (HTTP 401), so {repo} cannot be reached. It may have "
            "expired: set a new HF_TOKEN, or run: hf auth login."
        )
    if status in (401, 404) or isinstance(error, errors.HFValidationError):
        fix = "" if public else ", or set HF_TOKEN to a token that may read it"
        return f"{repo} is not on the Hub, or is private. Check the spelling (owner/name){fix}."
    if status == 402:
        return (
            f"The Hub wants payment before it serves {repo} (HTTP 402): a storage or billing "
            "limit has been reached. Ask the repo's owner, or use a copy of its files."
        )
    if status == 403:
        fix = by_hand if public else "Give your HF_TOKEN permission to read it, or ask its owner."
        return f"The Hub refused access to {repo} (HTTP 403). {fix}"
    if status == 429:
        fix = "" if public else " Setting HF_TOKEN raises the limit."
        return (
            f"The Hub's rate limit stopped {repo}: too many requests (HTTP 429). "
            f"Wait a few minutes and retry.{fix}"
        )
    cause = f"HTTP {status}" if status else one_line(error, 60)
    return f"{repo} could not be downloaded from the Hub ({cause}). Check the network and retry."


def _is_about_the_token(error: BaseException) -> bool:
    """Whether a 401 refuses the token. The Hub also answers 401 for a repo that does not exist."""
    response = getattr(error, "response")  # noqa: B009 (only some errors have one)
    was_sent = "authorization" in response.request.headers
    return was_sent and response.headers.get("X-Error-Code") != "RepoNotFound"


def token() -> bool | None:
    """The client's `token`: none in public, and else by its own rules and the user's settings."""
    return False if policy.current().public else None


def file_list(address: Address) -> tuple[str | None, dict[str, int | None]]:
    """The commit that an address means now, and the size of each file in its repo."""
    from huggingface_hub import HfApi

    repo, _, revision = address
    ask = partial(HfApi().model_info, repo, revision=revision, files_metadata=True, token=token())
    with explaining_hub_errors(address):
        info = with_timeout(f"Looking for {repo}", ask, policy.current().connect_seconds)
    return info.sha, {file.rfilename: file.size for file in info.siblings or ()}


@contextmanager
def streaming(file: Address, seconds: float, headers: dict[str, str]) -> Iterator[Any]:
    """The response for one file, to be read in parts. Nothing is cached."""
    import huggingface_hub as hub
    from huggingface_hub.utils import (  # type: ignore[attr-defined]
        build_hf_headers,
        hf_raise_for_status,
    )

    url = hub.hf_hub_url(file.repo, file.path, revision=file.revision)
    with explaining_hub_errors(file):
        headers = build_hf_headers(token=token(), headers=headers)
        session: Any = hub.get_session()
        # Before its version 1.0, the client is built on requests, and after that on httpx.
        is_httpx = callable(session.stream)
        send = session.stream if is_httpx else partial(session.request, stream=True)
        with send("GET", url, headers=headers, timeout=seconds) as response:
            hf_raise_for_status(response)
            if not is_httpx:
                response.iter_bytes = lambda size=2**16: response.iter_content(size)
            yield response


def warn_of_fallback(error: ExplorerError, copy: str) -> str:
    """Warns that a copy in the cache stands in, and returns the warning's text."""
    from huggingface_hub import constants

    message = f"Using {copy}, which may be out of date. {error}"
    if not constants.HF_HUB_OFFLINE:  # Then the cache is what the user asked for.
        warnings.warn(message, LoadingWarning, stacklevel=2)
    return message


def with_timeout(doing: str, call: Callable[[], Result], seconds: float) -> Result:
    """A timeout, with progress reports, around a network call that has neither."""
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    # A daemon thread, so that a stuck call does not keep the program alive.
    threading.Thread(target=work, daemon=True).start()
    start = time.monotonic()
    while not outcome.done():
        waited = time.monotonic() - start
        if waited > seconds:
            raise TimeoutError(f"no answer in {seconds:g} seconds")
        progress.report(f"{doing}… {waited:.0f} s")
        wait([outcome], timeout=0.25)
    return outcome.result()
