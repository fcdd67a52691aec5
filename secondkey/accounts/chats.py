"""The page where a person links and unlinks their own chat accounts."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import urlencode

from core.errors import InvalidRequest
from secondkey.forms import pages
from secondkey.web.decorators import member_required
from workspaces import chat_links
from workspaces.models import Member


@member_required()
def own_chats(request: HttpRequest, member: Member) -> HttpResponse:
    kinds = set(member.workspace.channels.values_list("kind", flat=True))
    codes = pages.kept(request)
    if request.method == "POST":
        if (kind := request.POST.get("unlink", "")) in chat_links.FIELDS:
            chat_links.unlink(member, kind)
            messages.success(request, f"Your {kind.capitalize()} account is unlinked.")
            return redirect(f"{request.path}?{urlencode({'workspace': member.workspace.name})}")
        if (kind := request.POST.get("link", "")) not in kinds & chat_links.FIELDS.keys():
            raise InvalidRequest("link", "must name a chat that this workspace has a channel for.")
        codes = pages.keep(request, **{kind: chat_links.new_code(member, kind)})
    chats = [
        {
            "kind": kind,
            "id": getattr(member, field),
            "from_file": field not in member.linked,
            "has_channel": kind in kinds,
            "code": code if (code := codes.get(kind)) and chat_links.is_open(kind, code) else None,
        }
        for kind, field in chat_links.FIELDS.items()
    ]
    return render(request, "accounts/chats.html", {"chats": chats, "minutes": chat_links.CODE_MINUTES})
