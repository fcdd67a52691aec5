"""Changes to a person's account, which go on the record of every workspace that they belong to.

An account is *unproven* while its password is one that was chosen through an admin's invitation link. That admin
may be the one who holds it, so it is good for that workspace alone.
"""

from typing import Any
from uuid import UUID

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from audit import events
from audit.events import Actor
from audit.names import EventName
from core.errors import Forbidden, InvalidRequest
from core.statements import prepared
from workspaces import changes, tokens
from workspaces.models import Invitation, Member, User


@transaction.atomic
def set_password(user: User, password: str, *, by: Actor) -> None:
    """For an operator, or whoever reads the address's mail. This signs the person out everywhere."""
    prove_address(user, by=by)
    _store_password(user, password, by)


@transaction.atomic
def change_password(user: User, password: str, *, by: Actor) -> None:
    """For whoever holds the account now, which proves nothing about its address."""
    # A change that was under way must not undo the reset that took the account from its holder.
    if lock(user).password != user.password:
        raise Forbidden("The password was changed a moment ago. Sign in again.")
    _store_password(user, password, by)


def only_workspace(user: User) -> UUID | None:
    """The one workspace that an unproven account is good for."""
    return next(iter(_invited_to(user.pk)), None)


@prepared
def _invited_to(user_id: int) -> QuerySet[Invitation, UUID]:
    return Invitation.objects.filter(unproven_account_id=user_id).order_by("pk").values_list("workspace_id", flat=True)


def needs_proof(user: User) -> bool:
    """Whether a second workspace lists this unproven account. Nobody may then be signed in to it."""
    home = only_workspace(user)
    return home is not None and user.memberships.filter(active=True).exclude(workspace_id=home).exists()


@transaction.atomic
def prove_address(user: User, *, by: Actor) -> None:
    """Hand an unproven account to the owner of its address, and end every way in that its holder had."""
    from workspaces.passkeys import enrolment  # every command loads this module, and fido2 is slow to import

    if not (invitation := Invitation.objects.filter(unproven_account=user).first()):
        return
    changes.lock(invitation.workspace)
    if not Invitation.objects.filter(unproven_account=user).update(unproven_account=None):
        return
    user.set_unusable_password()
    user.save(update_fields=["password"])
    member = user.memberships.get(workspace=invitation.workspace)
    for token in member.tokens.filter(revoked_at=None):
        tokens.revoke(token, by=by)
    for passkey in user.passkeys.all():
        enrolment.remove(passkey, by=by)
    for name in member.linked:
        setattr(member, name, next(field for field in Member._meta.fields if field.name == name).get_default())
    member.linked = []
    changes.save(member, by=by)
    record(user, EventName.ADDRESS_PROVEN, by=by)


def lock(user: User) -> User:
    """The account as it is stored, held until the transaction ends. Take any workspace's lock first."""
    return User.objects.select_for_update(no_key=True).get(pk=user.pk)


@transaction.atomic
def record(user: User, event: EventName, *, by: Actor, **data: Any) -> None:
    for workspace_id in user.memberships.filter(active=True).values_list("workspace_id", flat=True):
        events.record(event, {"email": user.email, **data}, workspace_id=workspace_id, by=by)


def _store_password(user: User, password: str, by: Actor) -> None:
    try:
        validate_password(password, user)
        user.set_password(password)
    except ValidationError as error:
        raise InvalidRequest("password", " ".join(error.messages)) from None
    except UnicodeError:
        raise InvalidRequest("password", "is not valid text.") from None
    user.save(update_fields=["password"])
    record(user, EventName.PASSWORD_SET, by=by)
