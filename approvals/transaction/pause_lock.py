"""Makes a pause wait for the claims in flight, and makes later claims see it.

Each submission and claim holds its workspace's advisory lock in shared mode, from before it reads policy until it
commits. A pause takes that lock exclusively. PostgreSQL queues new claims behind a waiting pause, so they cannot starve
it. The lock ends with its transaction, so it works through a pooler. SQLite has one writer at a time, and needs none.
"""

from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import Func, TextField

# The two-key form keeps these apart from the locks of sealing and migration. Workspaces whose ids start alike share a
# lock, which costs one of them a short wait.
_KEYS = "1, ('x' || left(({workspace})::text, 8))::bit(32)::int"


class Shared(Func):
    """Takes the shared lock when it is selected, so that it needs no statement of its own. Give it a workspace's id."""

    template = f"pg_advisory_xact_lock_shared({_KEYS.format(workspace='%(expressions)s')})::text"
    output_field = TextField()

    def as_sqlite(self, *args: Any, **kwargs: Any) -> tuple[str, tuple[()]]:
        return "NULL", ()


def wait_for_claims(workspace_id: UUID) -> None:
    """Call it holding the workspace's row lock: whoever changes a workspace may be waiting for a claim's run."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT pg_advisory_xact_lock({_KEYS.format(workspace='%s')})", [str(workspace_id)])
