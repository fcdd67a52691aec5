"""The pages where a person allows `secondkey-client login`.

The flow's known weakness is a stranger who starts a login and talks someone else into allowing it. So the code must be
typed and is never taken from a link, and the second page says where the login came from.
"""

from uuid import UUID

from allauth.core import ratelimit
from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from core.errors import InvalidRequest
from secondkey.accounts import sessions
from secondkey.web.decorators import signed_in
from secondkey.web.membership import memberships
from workspaces import device_logins
from workspaces.models import DeviceLogin, Runner
from workspaces.models.token import why_suspended

_TYPING = {"autocomplete": "off", "autocapitalize": "characters", "spellcheck": "false", "autofocus": True}


class _CodeForm(forms.Form):
    code = forms.CharField(max_length=40, widget=forms.TextInput({**_TYPING, "class": "mono"}))


@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def enter_code(request: HttpRequest) -> HttpResponse:
    form, status = _CodeForm(request.POST if request.method == "POST" else None), 400
    if form.is_valid():
        if not ratelimit.consume(request, action="device_code"):
            form.add_error("code", "Too many attempts. Wait five minutes, then try again.")
            status = 429
        elif login := device_logins.enter(form.cleaned_data["code"], by=sessions.person(request)):
            return redirect("device_consent", login.pk)
        else:
            form.add_error("code", "No login is waiting for this code. It may be mistyped, used or expired.")
    return render(request, "accounts/device_code.html", {"form": form}, status=status if form.errors else 200)


@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def consent(request: HttpRequest, id: UUID) -> HttpResponse:
    login = device_logins.entered(id, by=sessions.person(request))
    fitting = device_logins.runners_for(login, memberships(request))
    runners = [each for each in fitting if not why_suspended(each)]
    if request.method == "POST":
        _answer(request, login, runners)
        return redirect("device_consent", id)
    here = device_logins.network_of(sessions.origin(request)["address"])
    page = {
        "login": login,
        "runners": runners,
        "obstacles": [] if runners else list(map(why_suspended, fitting)),
        "is_elsewhere": here != login.network,
        "days": device_logins.TOKEN_DAYS,
    }
    return render(request, "accounts/device_consent.html", page)


def _answer(request: HttpRequest, login: DeviceLogin, runners: list[Runner]) -> None:
    answer = request.POST.get("answer")
    chosen = next((each for each in runners if str(each.pk) == request.POST.get("runner")), None)
    if answer == "deny":
        device_logins.deny(login, by=sessions.person(request))
    elif answer != "allow":
        raise InvalidRequest("answer", "must be allow or deny.")
    elif chosen and chosen.member:
        device_logins.allow(login, chosen, by=chosen.member)
    else:
        raise InvalidRequest("runner", "must be a personal runner that you may log in to.")


urlpatterns = [path("", enter_code, name="device"), path("<uuid:id>/", consent, name="device_consent")]
