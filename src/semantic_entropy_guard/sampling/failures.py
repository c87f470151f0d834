"""Reads the errors of any provider's client, without importing one."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

_PASSING_STATUSES = {408, 409, 425, 429, *range(500, 600)} - {501}
_FAULTS_IN_CODE = (AttributeError, LookupError, NotImplementedError, TypeError, ValueError)
_NAMES_CHOICES = re.compile(r"(?<!\\)\bn\b|\bchoices?\b|candidate", re.IGNORECASE)
_KEY_LIKE = re.compile(
    r"(?:(?:key|token|secret|password)\w*['\"]?\s*[=:]|bearer)\s*\S+"
    r"|(?<=://)[^/\s]+(?=@)|\b(?:sk-|hf_)\S+|\b(?=[\w-]{0,200}\d)[\w-]{24,}",
    re.IGNORECASE,
)


def may_pass(error: BaseException) -> bool:
    """Whether the same request could succeed later."""
    if (status := _status(error)) is not None:
        return status in _PASSING_STATUSES and "insufficient_quota" not in str(error)
    return bool(getattr(error, "is_retryable", not isinstance(error, _FAULTS_IN_CODE)))


def retry_after(error: BaseException) -> float:
    """The seconds that the provider asked us to wait, or 0."""
    for cause in _causes(error):
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            return max(0.0, float(cause.response.headers["retry-after"]))  # type: ignore[attr-defined]
    return 0.0


def rejects_temperature(error: Exception) -> bool:
    return _is_refusal(error) and "temperature" in str(error).lower()


def may_reject_choices(error: Exception) -> bool:
    """Whether asking for one choice could help. Servers refuse `n` in any words, some with 500."""
    if _NAMES_CHOICES.search(str(error)):
        return _is_refusal(error) or _status(error) in (500, 501)
    return _is_refusal(error) and not rejects_temperature(error)


def describe(error: BaseException) -> str:
    """The kind of error. Its message is left out: providers quote keys and prompts there."""
    status = _status(error)
    return type(error).__name__ + (f", HTTP {status}" if status else "")


def without_keys(message: str) -> str:
    return _KEY_LIKE.sub("[hidden]", message)


def _is_refusal(error: Exception) -> bool:
    status = _status(error)
    return status in (400, 422) if status else isinstance(error, TypeError | ValueError)


def _status(error: BaseException) -> int | None:
    for cause in _causes(error):
        response = getattr(cause, "response", None)
        boto = response.get("ResponseMetadata", {}) if isinstance(response, Mapping) else {}
        for status in (
            getattr(cause, "status_code", None),
            getattr(cause, "code", None),
            getattr(response, "status_code", None),
            boto.get("HTTPStatusCode"),
        ):
            if isinstance(status, int) and 400 <= status < 600:
                return status
    return None


def _causes(error: BaseException) -> Iterator[BaseException]:
    """Frameworks wrap a client's error in one of their own."""
    yield error
    if error.__cause__ is not None:
        yield error.__cause__
