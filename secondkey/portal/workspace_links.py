"""Keeps each tab in its own workspace.

A session is shared by all of a browser's tabs, so the workspace has to travel in addresses. For someone who is in
several, this adds `?workspace=NAME` to the page's own address, and to each of its links, forms, polls and redirects
that leads to a page of a workspace. It works on the finished page, so that no template can forget it.
"""

import re
from html import escape, unescape
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.urls import is_valid_path
from django.utils.deprecation import MiddlewareMixin

from secondkey.forms import pages
from secondkey.web.decorators import takes_workspace
from secondkey.web.http import is_navigation
from secondkey.web.membership import current_member, has_entered, memberships

# Templates escape `<`, `>` and `"` in whatever people and runners wrote, so these match only our own markup.
_TAG = re.compile(r"<\w+\s[^<>]*(?:href|action|hx-get|hx-post)=[^<>]*>")
_ADDRESS = re.compile(r'(\s(?:href|action|formaction|hx-get|hx-post)=")([/?][^"]*)')
_GET_FORM = re.compile(r'(<form\b(?![^<>]*\smethod="post")[^<>]*>)(.*?</form>)', re.DOTALL)


class WorkspaceLinks(MiddlewareMixin):
    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if not isinstance(response, HttpResponse) or response.status_code >= 500:
            return response
        if response.has_header("Location"):
            if has_entered(request) and (workspace := _workspace(request)):
                response["Location"] = _pinned(response["Location"], workspace, request.path)
        elif response.get("Content-Type", "").startswith("text/html") and (workspace := _workspace(request)):
            response.content = _pinned_page(response.text, workspace, request.path)
        return response

    def process_view(self, request: HttpRequest, view: Any, *_: Any) -> HttpResponse | None:
        """Put the workspace in the address bar, for reload and Back."""
        if request.method != "GET" or not is_navigation(request) or not takes_workspace(view):
            return None
        if request.GET.get("workspace") or pages.kept(request) or not (workspace := _workspace(request)):
            return None
        query = request.GET.copy()
        query["workspace"] = workspace
        return HttpResponseRedirect(f"{request.path}?{query.urlencode()}")


def _workspace(request: HttpRequest) -> str | None:
    """None for someone with only one, whose addresses stay plain."""
    member = current_member(request) if len(memberships(request)) > 1 else None
    return member.workspace.name if member else None


def _pinned(address: str, workspace: str, here: str) -> str:
    parts = urlsplit(address)
    match = not parts.netloc and is_valid_path(parts.path or here)
    if not match or not takes_workspace(match.func) or "workspace" in parse_qs(parts.query):
        return address
    return parts._replace(query="&".join(filter(None, [parts.query, urlencode({"workspace": workspace})]))).geturl()


def _pinned_page(html: str, workspace: str, here: str) -> str:
    def address(found: re.Match[str]) -> str:
        return found[1] + escape(_pinned(unescape(found[2]), workspace, here))

    def get_form(found: re.Match[str]) -> str:
        """A GET form replaces its action's query with its fields."""
        if 'name="workspace"' in found[2]:
            return found[0]
        return f'{found[1]}<input type="hidden" name="workspace" value="{escape(workspace)}">{found[2]}'

    html = _TAG.sub(lambda tag: _ADDRESS.sub(address, tag[0]), html)
    # Admin spans workspaces, and has a filter of the same name.
    return html if here.startswith("/admin/") else _GET_FORM.sub(get_form, html)
