"""The page where an admin confirms other members' passkeys, or revokes them."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from core.errors import InvalidRequest, NotFound
from secondkey.admin import tenancy
from secondkey.admin.site import site
from workspaces.models import Member, Passkey
from workspaces.passkeys import enrolment


def member_passkeys(request: HttpRequest) -> HttpResponse:
    held = tenancy.memberships(request)
    members = Member.objects.filter(workspace_id__in=list(held), active=True).select_related("user", "workspace")
    listed = [
        (member, passkey)
        for member in members.prefetch_related("user__passkeys", "confirmed_passkeys").order_by("user__email")
        for passkey in member.user.passkeys.all()
    ]
    if request.method == "POST":
        return _change(request, listed)
    rows = [
        {"member": member, "passkey": passkey, "is_confirmed": passkey in member.confirmed_passkeys.all()}
        for member, passkey in listed
    ]
    rows.sort(key=lambda row: bool(row["is_confirmed"]))
    return site.page(request, "passkeys", "Passkeys", rows=rows, has_several_workspaces=len(held) > 1)


def _change(request: HttpRequest, listed: list[tuple[Member, Passkey]]) -> HttpResponse:
    asked = request.POST.get("member"), request.POST.get("passkey")
    if not (found := next((each for each in listed if (str(each[0].pk), each[1].fingerprint) == asked), None)):
        raise NotFound("No member of your workspaces has that passkey. It may have been removed.")
    member, passkey = found
    with tenancy.acting_in(request, member.workspace_id) as acting:
        if request.POST.get("action") == "confirm":
            enrolment.confirm(passkey, member, by=acting.actor)
            messages.success(request, f"{member.email} can now approve with the passkey {passkey.fingerprint}.")
        elif request.POST.get("action") == "revoke":
            enrolment.revoke(passkey, member, by=acting.actor)
            messages.success(request, f"The passkey {passkey.fingerprint} no longer approves in {member.workspace}.")
        else:
            raise InvalidRequest("action", "must be confirm or revoke.")
    return redirect("admin:passkeys")


site.register_page("passkeys/", member_passkeys, name="passkeys")
