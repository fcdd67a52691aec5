"""Making a workspace match its file, in one transaction.

The file is first gone through without any lock, which checks it and finds what differs. So a faulty or an unchanged
file takes no lock, and any other holds it only for its writes.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction

from audit.events import Actor
from core.django_internals import is_stored
from workspaces import changes, leaving, listing
from workspaces.changes import Change
from workspaces.file import keys
from workspaces.file.nodes import FileError
from workspaces.file.passes import Pass, Survey, Writer, assign
from workspaces.file.reading import Document, Entry
from workspaces.models import Channel, Example, Member, User, Workspace
from workspaces.models.channel import SETTINGS
from workspaces.policy import advice, snapshot, trials
from workspaces.policy.snapshot import Policy


@dataclass(frozen=True)
class Applied:
    workspace: Workspace
    changes: list[Change]
    warnings: list[str]
    policy: Policy


def apply(
    document: Document,
    *,
    by: Actor,
    environ: Mapping[str, str],
    prune: bool = False,
    dry_run: bool = False,
) -> Applied:
    """`environ` holds the variables that `*_env` keys name. `prune` also removes invited members.

    A dry run does all of it and then rolls back, so it fails and reports exactly as the real one would.
    """
    survey = Survey(_workspace(document.workspace))
    _match(survey, document, environ, prune)
    about_examples = _check_examples(survey.policy(), document, survey.parts[Example])
    if not survey.differs and (policy := snapshot.current(survey.workspace.id)).workspace.revision == survey.revision:
        return Applied(survey.workspace, [], [*advice.warnings(policy), *about_examples], policy)
    with transaction.atomic():
        workspace = _workspace(document.workspace, lock=True)
        is_as_surveyed = survey.revision == (workspace.revision if is_stored(workspace) else None)
        writer = Writer(workspace, by, survey.unchanged if is_as_surveyed else set())
        had_an_admin = bool(changes.admins(workspace))
        warnings = _match(writer, document, environ, prune)
        if had_an_admin and not changes.admins(workspace):
            warnings.insert(0, "This removes the last admin, so nobody can open the workspace in /admin/.")
        if any(map(changes.may_shut_out, writer.changes)):
            leaving.settle(workspace, by=by)
        if not is_as_surveyed:
            about_examples = _check_examples(snapshot.current(workspace.id), document)
        if dry_run:
            applied = _applied(workspace, writer.changes, warnings, about_examples)
            transaction.set_rollback(True)
            return applied
    return _applied(workspace, writer.changes, warnings, about_examples)


def _applied(workspace: Workspace, done: list[Change], warnings: list[str], about_examples: list[str]) -> Applied:
    workspace.refresh_from_db()
    policy = snapshot.current(workspace.id)
    return Applied(workspace, done, [*warnings, *advice.warnings(policy), *about_examples], policy)


def _match(work: Pass, document: Document, environ: Mapping[str, str], prune: bool) -> list[str]:
    """Go through the whole file. Returns warnings about the channels that it removes."""
    workspace, mapped_before = work.workspace, work.workspace.groups
    work.save(workspace, document.workspace, keys.WORKSPACE, without={"workspace"})
    _members(work, document[keys.MEMBERS], prune)
    work.flush()
    if workspace.groups != mapped_before:
        _remap_groups(work, document.workspace)
    for section in (keys.RUNNERS, keys.TOOLS, keys.RULES, keys.EXAMPLES):
        for part, entry in work.pair(section, document[section]):
            work.save(part, entry, section)
        work.flush()
    kept = {entry.values["name"] for entry in document[keys.CHANNELS]}
    removed = [each for each in listing.by_name(Channel, workspace) if each.name not in kept]
    warnings = [warning for each in removed if (warning := each.removal_warning)]
    for channel, entry in work.pair(keys.CHANNELS, document[keys.CHANNELS]):
        _channel(work, channel, entry, environ)
    return warnings


def _workspace(entry: Entry, *, lock: bool = False) -> Workspace:
    name = entry.values["workspace"]
    stored = Workspace.objects.select_for_update(no_key=True) if lock else Workspace.objects.all()
    if found := stored.filter(name=name).first():
        return found
    # A slip of the shift key would otherwise report success and leave the real workspace as it was.
    if alike := Workspace.objects.filter(name__iexact=name).first():
        raise entry.error("workspace", f"differs only by case from a workspace that exists. Did you mean `{alike}`?")
    return Workspace(name=name)


def _check_examples(policy: Policy, document: Document, examples: list[Example] | None = None) -> list[str]:
    """Refuse an example that fails, unless the file says that it does. Returns warnings about those."""
    broken = trials.broken_examples(policy, examples)
    errors, warnings = [], []
    for entry in document[keys.EXAMPLES]:
        problem, expected = broken.get(entry.values["name"]), entry.values.get(keys.FAILING)
        if problem and not expected:
            errors.append(entry.error("level", problem).detail)
        elif expected:
            warnings.append(problem or f"Example `{entry.values['name']}` holds again, so remove its `failing`.")
    if errors:
        raise FileError("\n".join(errors))
    return warnings


def _members(work: Pass, entries: list[Entry], prune: bool) -> None:
    stored = {member.email: member for member in listing.members(work.workspace)}
    listed = {entry.values["email"]: entry for entry in entries}
    for email, member in stored.items():
        if email not in listed and not member.by_groups and (prune or not member.invited):
            work.remove(member)
    # A chat id that moves to someone else must leave its holder first, as no two members may share one.
    for key in keys.CHAT_IDS:
        takers = {entry.values[key]: entry for entry in entries if entry.values.get(key)}
        for member in stored.values():
            taker = takers.get(getattr(member, key))
            if member.active and taker and taker.values["email"] != member.email:
                if key in member.linked:
                    raise taker.error(key, f"{member} has linked this id to their own account.")
                setattr(member, key, keys.MEMBERS.default(key))
                work.store(member, taker)
    accounts = work.accounts([_email(entry) for email, entry in listed.items() if email not in stored])
    for email, entry in listed.items():
        member = stored.get(email) or Member(workspace=work.workspace, user=accounts[email])
        before = changes.describe(member) if email in stored else None
        member.linked = [
            key
            for key in member.linked
            if member.active and entry.values.get(key, getattr(member, key)) == getattr(member, key)
        ]
        member.active, member.invited, member.by_groups, member.from_groups = True, False, False, {}
        assign(member, entry, keys.MEMBERS, without={"email", *member.linked})
        member.follow(member.groups, work.workspace.groups)
        if changes.describe(member) != before:  # most are unchanged, and validating one takes several queries
            work.store(member, entry)


def _remap_groups(work: Pass, entry: Entry) -> None:
    """A changed mapping applies at once to the groups that people were in at their last sign-in."""
    for member in work.workspace.members.exclude(groups=[]).select_related("user").order_by("pk"):
        member.follow(member.groups, work.workspace.groups)
        work.store(member, entry)


def _email(entry: Entry) -> str:
    email: str = entry.values["email"]
    try:
        validate_email(email)
        User._meta.get_field("email").run_validators(email)
    except ValidationError:
        raise entry.error("email", f"{email!r} is not an email address.") from None
    return email


def _channel(work: Pass, channel: Channel, entry: Entry, environ: Mapping[str, str]) -> None:
    kind = entry.values["kind"]
    secrets = channel.secrets if channel.kind == kind else {}
    for name in SETTINGS[kind].secrets:
        if variable := entry.values.get(f"{name}_env"):
            # The name is not quoted back: someone may have pasted the secret itself here.
            if not (value := environ.get(variable, "").strip()):
                shown = variable if variable.replace("_", "").isalnum() and variable.isupper() else "that it names"
                raise entry.error(f"{name}_env", f"the environment variable {shown} is not set.")
            if not value.isprintable():
                raise entry.error(f"{name}_env", "the variable that it names holds a line break or a stray byte.")
            secrets[name] = value
        elif name not in secrets and name in SETTINGS[kind].required_secrets:
            raise entry.error(f"{name}_env", "is required: it names the variable that holds the secret.")
    channel.secrets = secrets
    channel.options = {name: entry.values[name] for name in SETTINGS[kind].options if name in entry.values}
    work.save(channel, entry, keys.CHANNELS)
