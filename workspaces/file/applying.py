"""Making a workspace match its file, in one transaction."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.core.validators import validate_email
from django.db import IntegrityError, transaction

from audit.events import Actor
from core import strict_json
from core.django_internals import is_stored
from workspaces import changes, leaving
from workspaces.changes import Change, Part, Removable
from workspaces.file import keys, value_types
from workspaces.file.keys import Section
from workspaces.file.nodes import FileError
from workspaces.file.reading import Document, Entry
from workspaces.models import Channel, Member, User, Workspace
from workspaces.models.channel import SETTINGS
from workspaces.policy import advice, snapshot, trials
from workspaces.policy.snapshot import Policy


@dataclass(frozen=True)
class Applied:
    workspace: Workspace
    changes: list[Change]
    warnings: list[str]
    policy: Policy


@transaction.atomic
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
    workspace = _workspace(document.workspace)
    work = _Work(workspace, by)
    mapped_before = workspace.groups
    work.save(workspace, document.workspace, keys.WORKSPACE, without={"workspace"})
    had_an_admin = bool(changes.admins(workspace))
    _members(work, document[keys.MEMBERS], prune)
    if workspace.groups != mapped_before:
        _remap_groups(work, document.workspace)
    lost = had_an_admin and not changes.admins(workspace)
    warnings = ["This removes the last admin, so nobody can open the workspace in /admin/."] if lost else []
    for section in (keys.RUNNERS, keys.TOOLS, keys.RULES, keys.EXAMPLES):
        for part, entry in work.pair(section, document[section]):
            work.save(part, entry, section)
    kept = [entry.values["name"] for entry in document[keys.CHANNELS]]
    warnings += filter(None, (each.removal_warning for each in workspace.channels.exclude(name__in=kept)))
    for channel, entry in work.pair(keys.CHANNELS, document[keys.CHANNELS]):
        _channel(work, channel, entry, environ)
    if any(map(changes.may_shut_out, work.changes)):
        leaving.settle(workspace, by=by)
    workspace.refresh_from_db()
    policy = snapshot.current(workspace.id)
    warnings += [*advice.warnings(workspace), *_check_examples(policy, document[keys.EXAMPLES])]
    if dry_run:
        transaction.set_rollback(True)
    return Applied(workspace, work.changes, warnings, policy)


def _workspace(entry: Entry) -> Workspace:
    name = entry.values["workspace"]
    if found := Workspace.objects.select_for_update(no_key=True).filter(name=name).first():
        return found
    # A slip of the shift key would otherwise report success and leave the real workspace as it was.
    if alike := Workspace.objects.filter(name__iexact=name).first():
        raise entry.error("workspace", f"differs only by case from a workspace that exists. Did you mean `{alike}`?")
    return Workspace(name=name)


def _check_examples(policy: Policy, entries: list[Entry]) -> list[str]:
    """Refuse an example that fails, unless the file says that it does. Returns warnings about those."""
    broken = trials.broken_examples(policy)
    errors, warnings = [], []
    for entry in entries:
        problem, expected = broken.get(entry.values["name"]), entry.values.get(keys.FAILING)
        if problem and not expected:
            errors.append(entry.error("level", problem).detail)
        elif expected:
            warnings.append(problem or f"Example `{entry.values['name']}` holds again, so remove its `failing`.")
    if errors:
        raise FileError("\n".join(errors))
    return warnings


@dataclass
class _Work:
    workspace: Workspace
    by: Actor
    changes: list[Change] = field(default_factory=list)

    def pair(self, section: Section, entries: list[Entry]) -> list[tuple[Any, Entry]]:
        """Each entry with its row, new or stored. Rows that the file no longer lists are removed."""
        model = section.model
        rows = list(model.objects.filter(workspace=self.workspace).order_by("name"))
        stored = {part.name: part for part in rows}
        # A name that is stored in another Unicode form is respelt, and keeps its row.
        for part in rows if section.keys["name"].holds_names else ():
            if (name := value_types.normal_name(part.name)) not in stored:
                stored[name] = stored.pop(part.name)
        pairs = [(stored.pop(each.values["name"], None) or model(workspace=self.workspace), each) for each in entries]
        for part in stored.values():
            self.remove(part)
        return pairs

    def save(self, part: Part, entry: Entry, section: Section, without: Collection[str] = ()) -> None:
        # Most parts are unchanged, and storing one takes several queries. A channel comes here with its new secrets.
        before = _canonical(part) if is_stored(part) and not isinstance(part, Channel) else None
        _assign(part, entry, section, without)
        if before is None or _canonical(part) != before or not _is_still_valid(part):
            self.store(part, entry)

    def store(self, part: Part, entry: Entry) -> None:
        try:
            self.changes += filter(None, [changes.save(part, by=self.by, settle=False)])
        except ValidationError as error:
            key, problems = next(iter(error.message_dict.items()))
            if key == NON_FIELD_ERRORS:
                raise entry.node.error(problems[0]) from None
            if part is self.workspace and key == "name":
                key = "workspace"
            raise entry.error(f"{key}_env" if f"{key}_env" in entry.nodes else key, problems[0]) from None
        except IntegrityError:
            # A workspace that does not exist yet has no row to lock.
            raise entry.node.error("was stored by someone else at the same moment. Try again.") from None

    def remove(self, part: Removable) -> None:
        self.changes += filter(None, [changes.remove(part, by=self.by, settle=False)])


def _canonical(part: Part) -> bytes:
    return strict_json.canonical(changes.describe(part))


def _is_still_valid(part: Part) -> bool:
    """An older version may have stored what this one refuses. The database has checked the rest."""
    try:
        part.full_clean(exclude={"workspace"}, validate_unique=False, validate_constraints=False)
    except ValidationError:
        return False
    return True


def _assign(part: Part, entry: Entry, section: Section, without: Collection[str]) -> None:
    """Set the section's keys from the entry. One that it leaves out goes back to its default."""
    for key in section.keys.keys() - without:
        setattr(part, key, entry.values[key] if key in entry.values else section.default(key))


def _members(work: _Work, entries: list[Entry], prune: bool) -> None:
    stored = {member.email: member for member in work.workspace.members.select_related("user").order_by("pk")}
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
    for email, entry in listed.items():
        member = stored.get(email) or Member(workspace=work.workspace, user=_account(entry))
        before = changes.describe(member) if email in stored else None
        member.linked = [
            key
            for key in member.linked
            if member.active and entry.values.get(key, getattr(member, key)) == getattr(member, key)
        ]
        member.active, member.invited, member.by_groups, member.from_groups = True, False, False, {}
        _assign(member, entry, keys.MEMBERS, without={"email", *member.linked})
        member.follow(member.groups, work.workspace.groups)
        if changes.describe(member) != before:  # most are unchanged, and validating one takes several queries
            work.store(member, entry)


def _remap_groups(work: _Work, entry: Entry) -> None:
    """A changed mapping applies at once to the groups that people were in at their last sign-in."""
    for member in work.workspace.members.exclude(groups=[]).select_related("user").order_by("pk"):
        member.follow(member.groups, work.workspace.groups)
        work.store(member, entry)


def _account(entry: Entry) -> User:
    email = entry.values["email"]
    try:
        validate_email(email)
        User._meta.get_field("email").run_validators(email)
    except ValidationError:
        raise entry.error("email", f"{email!r} is not an email address.") from None
    return User.objects.for_email(email)


def _channel(work: _Work, channel: Channel, entry: Entry, environ: Mapping[str, str]) -> None:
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
