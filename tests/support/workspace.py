"""A workspace for tests, made as `secondkey apply` makes one."""

import json

import yaml

from audit.events import COMMAND_LINE
from audit.models import Event
from tests.support.api import Api
from workspaces import accounts, tokens
from workspaces.file import applying, reading

PASSWORD = "correct horse battery"
MEMBERS = [
    {"email": "ana@example.com", "roles": ["admin", "reviewer"]},
    {"email": "bo@example.com", "roles": ["reviewer"], "teams": ["finance"]},
    {"email": "cy@example.com", "roles": ["reviewer"], "teams": ["finance"]},
    {"email": "vi@example.com", "roles": ["viewer"]},
    {"email": "au@example.com", "roles": ["auditor"]},
    {"email": "ad@example.com", "roles": ["admin"]},
]
RUNNERS = [{"name": "agent", "tools": ["*"]}, {"name": "other", "tools": ["*"]}]


def workspace_file(name="acme", **keys):
    return yaml.dump({"workspace": name, "members": MEMBERS, "runners": RUNNERS, **keys}, Dumper=yaml.CSafeDumper)


class Tenant:
    """`acme.agent` and `acme.bo` are API clients: a runner by its name, a member by their email's first part."""

    def __init__(self, url, name, **keys):
        self.url, self.name, self._keys = url, name, {}
        self.apply(**keys)

    def apply(self, environ=None, **keys):
        """Replace these top-level keys of the workspace file, keep the others, and apply it."""
        self._keys |= keys
        document = reading.read(workspace_file(self.name, **self._keys).encode())
        applied = applying.apply(document, by=COMMAND_LINE, environ=environ or {})
        self.workspace = applied.workspace
        return applied

    def __getattr__(self, name):
        holder = self.workspace.runners.filter(name=name).first() or self.member(name)
        setattr(self, name, Api(self.url, tokens.create(holder, by=COMMAND_LINE)[1]))
        return getattr(self, name)

    def member(self, name):
        return self.workspace.members.get(user__email=f"{name}@example.com")

    def credentials(self, name):
        """(email, password) for signing in to the portal."""
        user = self.member(name).user
        if not user.check_password(PASSWORD):
            accounts.set_password(user, PASSWORD, by=COMMAND_LINE)
        return user.email, PASSWORD

    def events(self, request=None):
        """The audit log as it is stored, or one request's part of it."""
        rows = Event.objects.filter(workspace_id=self.workspace.id).order_by("position")
        rows = rows.filter(approval_id=request["id"]) if request else rows
        return [json.loads(row.leaf) for row in rows]

    def event_names(self, request=None):
        return [event["event"] for event in self.events(request)]
