"""`secondkey passkey`."""

from argparse import Namespace

from audit.events import COMMAND_LINE
from core import clock
from core.errors import NotFound
from core.text import storable
from secondkey.cli.workspaces import find_workspace
from workspaces.models import Passkey, User
from workspaces.passkeys import enrolment


def show(arguments: Namespace) -> None:
    passkeys = Passkey.objects.select_related("user").order_by("user__email", "created_at")
    for each in passkeys:
        confirmed = sorted(each.confirmed_for.filter(active=True).values_list("workspace__name", flat=True))
        state = f"confirmed in {', '.join(confirmed)}" if confirmed else "not confirmed"
        print(f"{each.fingerprint}  {each.user.email}  added {clock.rfc3339(each.created_at)}  {state}  {each.name}")
    if not passkeys:
        print("Nobody has a passkey.")


def confirm(arguments: Namespace) -> None:
    passkey = _find(arguments)
    members = passkey.user.memberships.filter(active=True).order_by("workspace__name")
    if arguments.workspace:
        members = members.filter(workspace=find_workspace(arguments.workspace))
    if not members:
        raise NotFound(f"{passkey.user} is not a member of {arguments.workspace or 'any workspace'}.")
    for member in members:
        is_new = enrolment.confirm(passkey, member, by=COMMAND_LINE)
        print(f"{member.email} can {'now' if is_new else 'already'} approve with it in {member.workspace}.")


def remove(arguments: Namespace) -> None:
    passkey = _find(arguments)
    enrolment.remove(passkey, by=COMMAND_LINE)
    print(f"The passkey {passkey.fingerprint} of {passkey.user} is removed, and the sign-ins made with it are ended.")


def _find(arguments: Namespace) -> Passkey:
    email, fingerprint = User.objects.normalize_email(storable(arguments.email)), storable(arguments.fingerprint)
    if found := Passkey.objects.filter(user__email=email, fingerprint=fingerprint.strip().lower()).first():
        return found
    raise NotFound(f"{email} has no passkey with the fingerprint {fingerprint!r}. See `secondkey passkey list`.")
