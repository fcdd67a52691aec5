"""A request as one row of a list."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import UUID

from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals import previews
from approvals.content import calls, masking, messages, observed, outcomes
from approvals.content.story import Stories
from approvals.models import ApprovalRequest, ContentBlob
from approvals.queries import current, history
from approvals.queries.inbox import Progress
from approvals.states import Status
from core import clock
from core.errors import Unavailable
from secondkey.portal import markup
from workspaces.policy import requirements, snapshot, staffing
from workspaces.policy.snapshot import Policy

_ROOM = 240
_VALUE_ROOM = 140
_KEY_ROOM = 40
_MOST_KEPT = 5000


@dataclass(frozen=True)
class Gist:
    """The start of a call's masked arguments and scope."""

    html: SafeString
    shortened: bool = False
    files: int = 0
    has_warnings: bool = False


_ERASED = Gist(SafeString('<span class="muted">Content erased after the retention period</span>'), shortened=True)
_UNREADABLE = Gist(SafeString('<span class="badge error">The content cannot be read</span>'), shortened=True)
# By preview, which never changes and can be megabytes, and by the policy's revision, which can declare a path secret.
cached_gists: dict[tuple[UUID, UUID], Gist] = {}


@dataclass(frozen=True)
class Row:
    approval: ApprovalRequest
    gist: Gist
    progress: Progress | None
    is_repeat: bool
    stories: Stories

    @cached_property
    def outcome(self) -> outcomes.Outcome:
        return outcomes.describe(self.stories.of(self.approval))

    @property
    def is_whole(self) -> bool:
        """Whether the row shows all that the request's page would show of the call, or warn of."""
        gist = self.gist
        return not (gist.shortened or gist.files or self.has_warnings or self.is_repeat or self.approval.edited)

    @property
    def needs_passkey(self) -> bool:
        return any(each.passkey for each in requirements.load(self.approval.requirements))

    @property
    def has_warnings(self) -> bool:
        has_broken_rule = any(rule["error"] for rule in self.approval.rules)
        return self.gist.has_warnings or has_broken_rule or messages.may_have_run(self.approval)

    @property
    def would_have_been(self) -> str:
        return observed.fate(self.approval)

    @property
    def votes(self) -> int:
        return self.progress.votes if self.progress else 0

    @property
    def quorum(self) -> int:
        if self.progress:
            return self.progress.quorum
        return staffing.fewest_votes({each: each.quorum for each in requirements.load(self.approval.requirements)}) or 1

    @property
    def teams(self) -> list[str]:
        in_turn = requirements.in_turn(requirements.load(self.approval.requirements))
        return list(dict.fromkeys(each.team for each in in_turn if each.team))


def rows(requests: Iterable[ApprovalRequest], progress: Mapping[UUID, Progress] | None = None) -> list[Row]:
    """The requests come from `history.listed`."""
    now = clock.now()
    found = [current.as_of(each, now) for each in requests]
    gists, stories = _gists_of(found), Stories(found)
    repeated = history.with_lookalikes(each for each in found if each.status == Status.PENDING)
    return [
        Row(
            each,
            gists[each.preview_id],
            progress=(progress or {}).get(each.id),
            is_repeat=bool(each.repeats_id) or each.id in repeated,
            stories=stories,
        )
        for each in found
    ]


def _gists_of(requests: list[ApprovalRequest]) -> dict[UUID, Gist]:
    """By the id of each preview."""
    policies = {pk: snapshot.current(pk) for pk in {each.workspace_id for each in requests}}
    gists: dict[UUID, Gist] = {}
    unread: dict[UUID, ApprovalRequest] = {}
    for each in requests:
        kept = _ERASED if each.preview.erased_at else cached_gists.get(_key(each, policies[each.workspace_id]))
        if kept:
            gists[each.preview_id] = kept
        else:
            unread[each.preview_id] = each
    if len(cached_gists) > _MOST_KEPT:
        cached_gists.clear()
    for blob in ContentBlob.objects.filter(pk__in=unread).iterator(chunk_size=4):
        request = unread[blob.id]
        policy = policies[request.workspace_id]
        try:
            preview = masking.Version(request, calls.stored_preview(blob), request.content_id).preview(policy)
            gists[blob.id] = cached_gists[_key(request, policy)] = _gist(preview)
        except Unavailable:
            gists[blob.id] = _UNREADABLE
    return gists


def _key(request: ApprovalRequest, policy: Policy) -> tuple[UUID, UUID]:
    return request.preview_id, policy.workspace.revision


def _gist(preview: dict[str, Any]) -> Gist:
    pairs = [(part, key, value) for part in ("arguments", "scope") for key, value in preview[part].items()]
    parts: list[str] = []
    room, shortened = _ROOM, False
    for part, key, value in pairs:
        if room <= 0:
            parts.append(format_html('<span class="cut">⟦{} more⟧</span>', len(pairs) - len(parts)))
            shortened = True
            break
        is_bare = isinstance(value, str) and not markup.needs_quotes(value) and value[0] not in '[{"'
        text = value if is_bare else json.dumps(value, ensure_ascii=False)
        name, shown = previews.shorten(key, _KEY_ROOM), previews.shorten(text, _VALUE_ROOM)
        shortened |= (name, shown) != (key, text)
        room -= len(name) + len(shown) + 2
        pair = '<span class="pair in-{}"><bdi class="key">{}</bdi> <bdi dir="ltr">{}</bdi></span>'
        parts.append(format_html(pair, part, markup.flat(name), markup.flat(shown)))
    html = " ".join(parts) or '<span class="muted">No arguments</span>'
    return Gist(SafeString(html), shortened, len(preview["changes"]), bool(preview["warnings"]))
