"""Searching past requests.

There is no search index, as it would store arguments unencrypted. A search decrypts the masked previews, newest
first and a limited number at a time. It never sees a secret, so nobody can use it to test a guess at one.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

from django.db.models import QuerySet

from approvals import previews
from approvals.content import masking
from approvals.content.calls import Call, Context, Paths, stored_preview
from approvals.content.story import Stories, Story
from approvals.models import ApprovalRequest, ContentBlob
from approvals.queries import history
from approvals.queries.history import Page
from core import limits, search
from core.errors import Unavailable
from workspaces.policy import snapshot
from workspaces.policy.snapshot import Policy

SEARCHED_REQUESTS = 2000
SEARCHED_BYTES = 32 * limits.MIB
# Each version of an edited call is masked afresh, which takes far longer than decrypting a stored preview.
_COST_OF_A_VERSION = 20
_KEY_CHARS = 100


def page(requests: QuerySet[ApprovalRequest], query: str, *, size: int, before: ApprovalRequest | None) -> Page:
    """The newest of the requests that contain every word and phrase of the query."""
    if not (terms := search.terms(query)):
        return history.page(requests, size=size, before=before)
    stretch = history.page(requests, size=SEARCHED_REQUESTS, before=before)
    affordable = sum(total <= SEARCHED_BYTES for total in accumulate(map(_cost, stretch.requests)))
    searched = stretch.requests[: max(affordable, 1)]
    blobs = {blob.id: blob for blob in ContentBlob.objects.filter(pk__in=[each.preview_id for each in searched])}
    policies = {pk: snapshot.current(pk) for pk in {each.workspace_id for each in searched}}
    stories, found, last = Stories(searched), [], None
    for last in searched:
        texts = [*_about(stories.of(last)), *_content(last, blobs[last.preview_id], policies[last.workspace_id])]
        if search.contains_all(texts, terms):
            found.append(last)
        if len(found) == size:
            break
    return Page(found, last.id if last and last is not stretch.requests[-1] else stretch.older)


def _cost(request: ApprovalRequest) -> int:
    return request.preview.size * (request.version * _COST_OF_A_VERSION if request.edited else 1)


def _about(story: Story) -> Iterator[str]:
    """Who had to do with the call, and what they wrote, masked as the pages mask it."""
    request, run = story.request, story.request.run
    yield from (str(request.id), str(run.id), request.tool, request.runner.name, request.cause, *request.deciders)
    yield request.person
    yield from (each.who for each in story.entries if each.by_person)
    written = {run.title, run.key, run.on_behalf_of, request.shown_call_id, request.reason}
    for text in written | {each.quote for each in story.entries}:
        if text:
            yield str(previews.split_text(text))


def _content(request: ApprovalRequest, preview: ContentBlob, policy: Policy) -> Iterator[str]:
    # Erased or damaged content matches nothing, and the rest of the search goes on.
    with suppress(Unavailable):
        latest = masking.Version(request, stored_preview(preview), request.content_id)
        shown = latest.preview(policy)
        yield from _texts([shown["arguments"], shown["scope"], shown["prompt"] or "", shown["reason"] or ""])
        yield from (change["path"] for change in shown["changes"])
        earlier = _earlier_arguments(request, latest, policy) if request.edited else []
        yield from _texts(earlier)
        # A row spells nested values as JSON, and people paste that into the search.
        yield json.dumps([shown["arguments"], shown["scope"], *earlier], ensure_ascii=False)


def _earlier_arguments(request: ApprovalRequest, latest: masking.Version, policy: Policy) -> list[Any]:
    """The arguments before each edit. A path that is secret in any version is masked in all."""
    edits = request.edits.filter(version__lte=request.version).select_related("previous_preview").order_by("version")
    contents = [request.original, *(edit.content for edit in list(edits)[:-1])]
    earlier = [
        masking.Version(request, stored_preview(edit.previous_preview), content.id)
        for edit, content in zip(edits, contents, strict=True)
    ]
    paths = [version.paths(policy) for version in [*earlier, latest]]
    public = [path for path in paths[0].public if all(path in each.public for each in paths)]
    strictest = Paths([path for each in paths for path in each.secret], public)
    calls = (Call(request.tool, content.read()["arguments"]) for content in contents)
    return [strictest.preview(call, Context())["arguments"] for call in calls]


def _texts(value: Any, key: str = "") -> Iterator[str]:
    """Each value after its key, as a list's row shows them, so that the phrase "amount 120" is found."""
    if isinstance(value, dict | list):
        yield key
        for name, child in value.items() if isinstance(value, dict) else ((key, each) for each in value):
            if len(name) > _KEY_CHARS:  # given once, or it would be repeated for each item of a list
                yield name
            yield from _texts(child, name[-_KEY_CHARS:])
    else:
        yield f"{key} {value if isinstance(value, str) else json.dumps(value)}"
