"""The two passes of `apply` over a file: a survey that changes nothing, and then the writes."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import IntegrityError

from audit.events import Actor
from core import strict_json
from core.django_internals import is_stored
from workspaces import changes, listing
from workspaces.changes import Change, Part, Removable
from workspaces.file import value_types
from workspaces.file.keys import Section
from workspaces.file.reading import Entry
from workspaces.models import Channel, Example, Member, Rule, Runner, Tool, User, Workspace
from workspaces.policy.snapshot import Policy

#: A stored part's model and primary key.
Key = tuple[type, Any]


class Pass(ABC):
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def pair(self, section: Section, entries: list[Entry]) -> list[tuple[Any, Entry]]:
        """Each entry with its row, new or stored. Rows that the file no longer lists are removed."""
        model = section.model
        rows = listing.by_name(model, self.workspace)
        stored = {part.name: part for part in rows}
        for part in rows:
            # A name that is stored in another Unicode form is respelt, and keeps its row.
            if section.keys["name"].holds_names and (name := value_types.normal_name(part.name)) not in stored:
                stored[name] = stored.pop(part.name)
        pairs = [(stored.pop(each.values["name"], None) or model(workspace=self.workspace), each) for each in entries]
        for part in stored.values():
            self.remove(part)
        return pairs

    @abstractmethod
    def save(self, part: Part, entry: Entry, section: Section, without: Collection[str] = ()) -> None:
        """Set the part from its entry, and store it if that changes it."""

    @abstractmethod
    def store(self, part: Part, entry: Entry) -> None: ...

    @abstractmethod
    def remove(self, part: Removable) -> None: ...

    @abstractmethod
    def accounts(self, emails: list[str]) -> dict[str, User]: ...

    @abstractmethod
    def flush(self) -> None:
        """Call at the end of a section."""


class Survey(Pass):
    """Checks every part, and notes what differs from the workspace at its `revision`."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.revision = workspace.revision if is_stored(workspace) else None
        self.differs = False
        self.unchanged: set[Key] = set()
        #: What the workspace would hold, by model, but for its members.
        self.parts: defaultdict[type, list[Any]] = defaultdict(list)

    def save(self, part: Part, entry: Entry, section: Section, without: Collection[str] = ()) -> None:
        # A channel comes here with its new secrets.
        stored = Channel.objects.filter(pk=part.pk).first() if isinstance(part, Channel) else part
        before = _canonical(stored) if stored and is_stored(stored) else None
        assign(part, entry, section, without)
        self._check(part, entry)  # also if it is unchanged: an older version may have stored what this one refuses
        self.parts[type(part)].append(part)
        if _canonical(part) == before:
            self.unchanged.add((type(part), part.pk))
        else:
            self.differs = True

    def store(self, part: Part, entry: Entry) -> None:
        self._check(part, entry)
        self.differs = True

    def remove(self, part: Removable) -> None:
        if isinstance(part, Member):
            self.differs, part.active = self.differs or part.active, False
        elif isinstance(part, Runner):
            self.differs, part.enabled = self.differs or part.enabled, False
            self.parts[Runner].append(part)
        else:
            self.differs = True

    def accounts(self, emails: list[str]) -> dict[str, User]:
        return {email: User(email=email) for email in emails}

    def flush(self) -> None:
        pass

    def policy(self) -> Policy:
        """As much of the file's policy as its examples need."""
        tools, rules = (sorted(self.parts[model], key=str) for model in (Tool, Rule))
        runners = dict(enumerate(self.parts[Runner]))  # a new one has no id yet
        return Policy(
            self.workspace,
            members={},
            runners=runners,
            tools=tools,
            rules=rules,
            has_channels=False,
            former_secrets=[],
            pauses=[],
        )

    def _check(self, part: Part, entry: Entry) -> None:
        with _blaming(entry, part):
            changes.check(part)


class Writer(Pass):
    """Works under the workspace's lock, on a file that a survey has checked. It skips the `unchanged` parts."""

    def __init__(self, workspace: Workspace, by: Actor, unchanged: Collection[Key]) -> None:
        super().__init__(workspace)
        self.changes: list[Change] = []
        self._by, self._unchanged = by, unchanged
        self._new: list[tuple[changes.Creatable, Entry]] = []

    def save(self, part: Part, entry: Entry, section: Section, without: Collection[str] = ()) -> None:
        if (type(part), part.pk) not in self._unchanged:
            assign(part, entry, section, without)
            self.store(part, entry)

    def store(self, part: Part, entry: Entry) -> None:
        if isinstance(part, Member | Tool | Rule | Example) and not is_stored(part):
            self._new.append((part, entry))
            return
        self.flush()
        with _blaming(entry, part):
            is_checked = isinstance(part, Tool | Rule | Example)
            self.changes += filter(None, [changes.save(part, by=self._by, settle=False, is_checked=is_checked)])

    def remove(self, part: Removable) -> None:
        self.changes += filter(None, [changes.remove(part, by=self._by, settle=False)])

    def accounts(self, emails: list[str]) -> dict[str, User]:
        return User.objects.for_emails(emails)

    def flush(self) -> None:
        if self._new:
            parts, entries = zip(*self._new, strict=True)
            self._new = []
            with _blaming(entries[0], parts[0]):
                self.changes += changes.create(parts, by=self._by)


def assign(part: Part, entry: Entry, section: Section, without: Collection[str]) -> None:
    """Set the section's keys from the entry. One that it leaves out goes back to its default."""
    for key in section.keys.keys() - without:
        setattr(part, key, entry.values[key] if key in entry.values else section.default(key))


def _canonical(part: Part) -> bytes:
    return strict_json.canonical(changes.describe(part))


@contextmanager
def _blaming(entry: Entry, part: Part) -> Iterator[None]:
    """Turn a part's fault into an error that names its line."""
    try:
        yield
    except ValidationError as error:
        key, problems = next(iter(error.message_dict.items()))
        if key == NON_FIELD_ERRORS:
            raise entry.node.error(problems[0]) from None
        if isinstance(part, Workspace) and key == "name":
            key = "workspace"
        raise entry.error(f"{key}_env" if f"{key}_env" in entry.nodes else key, problems[0]) from None
    except IntegrityError:
        # A workspace that does not exist yet has no row to lock.
        raise entry.node.error("was stored by someone else at the same moment. Try again.") from None
