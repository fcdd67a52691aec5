"""Adding, confirming and removing passkeys.

Whoever holds a person's browser just after a sign-in can add one. So a new passkey approves nothing in a workspace
until it is confirmed there: by another admin, by the operator, or by a passkey of the same person that is confirmed.
"""

from datetime import timedelta
from typing import Any

from allauth.mfa.models import Authenticator
from django.db import transaction
from fido2.webauthn import RegistrationResponse

from audit import events
from audit.events import Actor
from audit.names import EventName
from core import clock
from core.errors import Conflict, Forbidden, InvalidRequest, NotFound
from workspaces import changes, grants
from workspaces.models import Member, Passkey, PasskeyEvent, User, Workspace
from workspaces.passkeys import signatures, webauthn
from workspaces.passkeys.signatures import Signature

MOST_PASSKEYS = 20
# Short, so that nobody is invited to vouch for a passkey that someone else slipped into their account.
VOUCH_WITHIN = timedelta(minutes=15)


@transaction.atomic
def enrol(user: User, registration: RegistrationResponse, *, name: str, by: Actor, address: str) -> Passkey:
    """`address` is the browser's IP address, for the record."""
    members = _lock(user)
    # Proving an address removes the earlier holder's passkeys, and must not miss one that was being added.
    if not User.objects.filter(pk=user.pk, password=user.password).exists():
        raise Forbidden("Your account changed a moment ago. Sign in again.")
    credential = registration.response.attestation_object.auth_data.credential_data
    assert credential
    fingerprint, own = webauthn.fingerprint(credential), list(user.passkeys.select_related("authenticator"))
    own_ids = [webauthn.credential_of(each).credential_id for each in own]
    if credential.credential_id in own_ids or Passkey.objects.filter(fingerprint=fingerprint).exists():
        raise InvalidRequest("passkey", "has been added already.")
    if len(own) >= MOST_PASSKEYS:
        raise Conflict("too_many_passkeys", f"You have {MOST_PASSKEYS} passkeys. Remove one first.")
    stored = {"name": name, "credential": dict(registration), "origin": registration.response.client_data.origin}
    authenticator = Authenticator.objects.create(user=user, type=Authenticator.Type.WEBAUTHN, data=stored)
    passkey = Passkey.objects.create(
        user=user, authenticator=authenticator, name=name, fingerprint=fingerprint, created_at=clock.now()
    )
    for member in members:
        if member.active:
            _record_enrolment(passkey, member, by, address=address)
    return passkey


@transaction.atomic
def confirm(passkey: Passkey, member: Member, *, by: Actor) -> bool:
    """For an admin of the member's workspace, or the operator. False if it was confirmed already."""
    if by == member.actor:
        raise Forbidden("Nobody confirms their own passkey. Ask another admin, or whoever runs this server.")
    changes.lock(member.workspace)
    return _confirm(passkey, member, by)


def can_vouch_in(passkey: Passkey) -> list[Member]:
    """The memberships for which the owner could now confirm this passkey with another."""
    if clock.now() - passkey.created_at > VOUCH_WITHIN:
        return []
    members = passkey.user.memberships.filter(active=True).exclude(confirmed_passkeys=passkey)
    return list(members.filter(confirmed_passkeys__isnull=False).distinct())


def ask_to_vouch(passkey: Passkey) -> dict[str, Any]:
    allowed = {each for member in _require_vouchable(passkey) for each in signatures.confirmed(member)}
    return signatures.ask(_statement(passkey), passkey.user.email, list(allowed))


@transaction.atomic
def vouch(passkey: Passkey, signature: Signature) -> None:
    """Confirm a new passkey wherever the one that signed is confirmed."""
    _lock(passkey.user)
    members, signer = _require_vouchable(passkey), webauthn.read_assertion(signature.assertion).raw_id
    trusting = [
        member
        for member in members
        if any(webauthn.credential_of(each).credential_id == signer for each in signatures.confirmed(member))
    ]
    if not trusting:
        raise InvalidRequest("passkey", "is not one of your confirmed passkeys.")
    for member in trusting:
        # So neither its owner nor a replay of this signature can undo an admin's revocation.
        if _was_logged(EventName.PASSKEY_CONFIRMED, passkey, member):
            raise Forbidden(
                "This passkey was once revoked, so only another admin or the operator can confirm it again."
            )
        _confirm(passkey, member, member.actor, assertion=signatures.verify(signature, _statement(passkey), member))


@transaction.atomic
def revoke(passkey: Passkey, member: Member, *, by: Actor) -> None:
    """Stop it approving in the member's workspace. It still signs its owner in."""
    changes.lock(member.workspace)
    if _withdraw(passkey, member):
        _record(EventName.PASSKEY_REVOKED, passkey, member, by)


@transaction.atomic
def remove(passkey: Passkey, *, by: Actor) -> None:
    members = _lock(passkey.user)
    if not Passkey.objects.filter(pk=passkey.pk).exists():
        return
    for member in members:
        if _withdraw(passkey, member) or member.active:
            _record(EventName.PASSKEY_REMOVED, passkey, member, by)
    passkey.authenticator.delete()


def _lock(user: User) -> list[Member]:
    """Lock each of the person's workspaces, in one order, and then their account. Returns the memberships."""
    for member in user.memberships.order_by("workspace_id"):
        changes.lock(Workspace(pk=member.workspace_id))
    User.objects.select_for_update(no_key=True).get(pk=user.pk)
    return list(user.memberships.all())


def _require_vouchable(passkey: Passkey) -> list[Member]:
    if members := can_vouch_in(passkey):
        return members
    raise Forbidden("Another of your passkeys cannot confirm this one now. Ask another admin, or the operator.")


def _statement(passkey: Passkey) -> list[str]:
    return ["secondkey-passkey-1", webauthn.encoded(webauthn.public_key(webauthn.credential_of(passkey)))]


def _confirm(passkey: Passkey, member: Member, by: Actor, **data: Any) -> bool:
    if not Passkey.objects.filter(pk=passkey.pk, user_id=member.user_id).exists():
        raise NotFound("That passkey has been removed.")
    if passkey.confirmed_for.contains(member):
        return False
    if not _was_logged(EventName.PASSKEY_ENROLLED, passkey, member):  # they joined this workspace later
        _record_enrolment(passkey, member, member.actor)
    passkey.confirmed_for.add(member)
    _record(EventName.PASSKEY_CONFIRMED, passkey, member, by, **data)
    return True


def _withdraw(passkey: Passkey, member: Member) -> bool:
    """The passkey may be in the wrong hands, so the member's signed approvals of unclaimed calls stop counting."""
    if not passkey.confirmed_for.contains(member):
        return False
    passkey.confirmed_for.remove(member)
    grants.add(member, {grants.PASSKEYS})
    changes.new_revision(member.workspace_id)
    return True


def _was_logged(name: EventName, passkey: Passkey, member: Member) -> bool:
    logged = member.passkey_events.filter(event__name=name).select_related("event")
    return any(each.event.data["passkey"] == passkey.fingerprint for each in logged)


def _record_enrolment(passkey: Passkey, member: Member, by: Actor, **data: Any) -> None:
    _record(
        EventName.PASSKEY_ENROLLED,
        passkey,
        member,
        by,
        public_key=webauthn.encoded(webauthn.public_key(webauthn.credential_of(passkey))),
        origin=passkey.authenticator.data["origin"],
        added_at=clock.rfc3339(passkey.created_at),
        **data,
    )


def _record(name: EventName, passkey: Passkey, member: Member, by: Actor, **data: Any) -> None:
    data = {"email": member.email, "passkey": passkey.fingerprint, "name": passkey.name, **data}
    event = events.record(name, data, workspace_id=member.workspace_id, by=by)
    PasskeyEvent.objects.create(event_id=event.position, member=member)
