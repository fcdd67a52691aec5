"""A failed call's error, or a call's result."""

import json
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from approvals.actions.open_result import open_result
from approvals.models import ApprovalRequest
from approvals.transaction.lock import RequestConflict
from secondkey.forms import once
from secondkey.portal import markup
from secondkey.web.decorators import signed_in
from secondkey.web.membership import find


@require_POST
@signed_in
def page(request: HttpRequest, id: UUID) -> HttpResponse:
    once.only_reads(request)
    member, approval = find(request, ApprovalRequest, id)
    try:
        approval, shown = open_result(approval, by=member)
    except RequestConflict as error:
        once.refused(request)
        messages.error(request, error.detail)
        return redirect("request", id)
    lines = [markup.flat(line) for line in _as_text(shown.value).replace("\r\n", "\n").split("\n")]
    return render(request, "portal/result.html", {"approval": approval, "lines": lines, "truncated": shown.truncated})


def _as_text(value: Any) -> str:
    """The clients store an exception as `{"error": text}`. Their adapters add an `origin`, for their own use."""
    text = value["error"] if isinstance(value, dict) and value.keys() - {"origin"} == {"error"} else value
    return text if isinstance(text, str) and text.strip() else json.dumps(value, ensure_ascii=False, indent=2)
