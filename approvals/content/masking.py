"""Applies today's secret and public paths to a preview that was stored earlier.

A stored preview never changes, because its hash is in the audit log, so newer masks are applied when it is read.
A value that was ever declared secret stays masked: removing a secret path does not reveal past calls.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self
from uuid import UUID

from approvals import previews
from approvals.content import calls
from approvals.content.calls import Call, Context, Paths
from approvals.models import ApprovalRequest, ContentBlob
from approvals.previews import Caution
from approvals.states import Status
from core.secret_paths import SecretPath, parse_secret_path
from workspaces.policy.snapshot import Policy

_DECLARED_MASK = re.compile(r"⟦masked secret, [^⟦⟧]*⟧")
_ANY_MASK = re.compile(r"⟦masked [^⟦⟧]*⟧")


class Version:
    """One version of a call. It uses the stored preview, and decrypts the call only if the masks must change."""

    def __init__(self, request: ApprovalRequest, stored: dict[str, Any], content_id: UUID) -> None:
        self._request, self._content_id = request, content_id
        self._stored: dict[str, Any] = stored["preview"]
        self._public: list[str] = stored.get("public_paths", [])
        # Previews from 0.1.0 have no such key, and do not say which of their masks are guesses.
        self._marks_guesses = "public_paths" in stored

    @classmethod
    def latest(cls, request: ApprovalRequest) -> Self:
        return cls(request, calls.stored_preview(request.preview), request.content_id)

    def paths(self, policy: Policy) -> Paths:
        public = self._still_public(policy)
        declared = Paths(self._declared(policy), public)
        if not _DECLARED_MASK.search(json.dumps(self._stored["arguments"], ensure_ascii=False)):
            return declared
        today = declared.preview(Call(self._request.tool, self._call.arguments), Context())["arguments"]
        dropped = _masked_before(self._call.arguments, self._stored["arguments"], today, ())
        return Paths([*declared.secret, *dropped], public)

    def preview(self, policy: Policy) -> dict[str, Any]:
        waits = self._request.status == Status.PENDING
        may_hide_a_guess = waits and not self._marks_guesses and previews.contains_mask(self._stored)
        if not may_hide_a_guess and not self._may_show_a_secret(policy):
            return self._stored
        return self.paths(policy).preview(self._call, calls.read_context(self._request))

    def warnings(self, policy: Policy) -> set[str]:
        """With those that 0.1.0 did not know of, except about its files."""
        found = set(self.preview(policy)["warnings"])
        if not self._marks_guesses:
            words = replace(calls.read_context(self._request), changes=[])
            found.update(self.paths(policy).preview(self._call, words)["warnings"])
        return found

    def shows_a_secret(self, policy: Policy) -> bool:
        """Whether the stored preview shows something that today's declarations mask."""
        return self._may_show_a_secret(policy) and _unmasked(self.preview(policy)) != _unmasked(self._stored)

    def _may_show_a_secret(self, policy: Policy) -> bool:
        declared = map(parse_secret_path, self._declared(policy))
        is_open = any(_shown_at(path, self._stored["arguments"]) for path in declared)
        return is_open or self._still_public(policy) != self._public

    def _declared(self, policy: Policy) -> list[str]:
        return policy.secret_paths_since(self._request.tool, self._request.created_at)

    def _still_public(self, policy: Policy) -> list[str]:
        return [path for path in self._public if path in policy.public_paths(self._request.tool)]

    @cached_property
    def _call(self) -> Call:
        is_latest = self._content_id == self._request.content_id
        content = (self._request.content if is_latest else ContentBlob.objects.get(pk=self._content_id)).read()
        return Call(self._request.tool, content["arguments"], content["scope"])


def preview(request: ApprovalRequest, policy: Policy) -> dict[str, Any]:
    """The preview as people may see it today."""
    return Version.latest(request).preview(policy)


def paths(request: ApprovalRequest, policy: Policy) -> Paths:
    return Version.latest(request).paths(policy)


def hides_a_guess(request: ApprovalRequest, policy: Policy) -> bool:
    """Whether a value was masked on a guess. Such a call is approved only in the portal, which can reveal it."""
    return Caution.MASKED_GUESS in preview(request, policy)["warnings"]


def _shown_at(path: SecretPath, shown: Any) -> bool:
    """Whether a preview's arguments may show a value at or under this path without the mask of a declared secret."""
    if not isinstance(shown, dict | list):
        is_value = shown not in (None, "") and not isinstance(shown, bool)
        return not path and is_value and not (isinstance(shown, str) and _DECLARED_MASK.fullmatch(shown))
    step = path[0] if path else None
    children = shown.items() if isinstance(shown, dict) else ((str(at), each) for at, each in enumerate(shown))
    # A key with a mask or an escape in it could be the one that the path names.
    return any(
        _shown_at(path[1:], child) for key, child in children if step in (None, key) or previews.MARKER.search(key)
    )


def _masked_before(value: Any, then: Any, today: Any, path: tuple[str, ...]) -> Iterator[str]:
    """Paths that were declared secret at submission and no longer are. Data from 0.1.0 has only the masks to tell."""
    if then == today:
        return
    if isinstance(value, dict):
        for (key, child), *shown in zip(value.items(), then.values(), today.values(), strict=True):
            part = re.sub(r"\W", r"\\\g<0>", key) or "*"
            yield from _masked_before(child, shown[0], shown[1], (*path, part))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _masked_before(child, then[index], today[index], (*path, str(index)))
    elif isinstance(then, str) and _DECLARED_MASK.fullmatch(then):
        yield ".".join(path)


def _unmasked(shown: dict[str, Any]) -> str:
    """The preview with every mask made alike, to compare only what it shows."""
    return _ANY_MASK.sub("⟦⟧", json.dumps(shown | {"warnings": []}, ensure_ascii=False))
