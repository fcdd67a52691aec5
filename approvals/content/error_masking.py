"""Masks for error messages. They never quote a call's values, but they do name its keys, and a key can be a secret."""

import re

from approvals import previews
from core.errors import InvalidRequest
from workspaces.policy.evaluation import Evaluation

# Masking takes time, and a key that is cut first might no longer be recognised as a secret.
_LONGEST_KEY = 10_000


def violation(evaluation: Evaluation) -> str:
    """How the call breaks its tool's schema, fit to show and to store."""
    return masked(evaluation.violation or "", evaluation.violation_keys)


def masked(message: str, keys: tuple[str, ...]) -> str:
    """Each key is masked by itself: in the whole message, `password: too short` would read as a password."""
    shown = {key: each for key in keys if (each := previews.mask_text(key)) != key}
    if not shown:
        return message
    pattern = "|".join(map(re.escape, sorted(shown, key=len, reverse=True)))
    return re.sub(pattern, lambda found: shown[found[0]], message)


def invalid_request(error: InvalidRequest) -> InvalidRequest:
    keys = (key if len(key) <= _LONGEST_KEY else f"(a key of {len(key)} characters)" for key in error.path)
    return InvalidRequest(list(map(previews.mask_text, keys)), error.problem)
