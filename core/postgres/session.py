"""The PostgreSQL settings that our statements run under, on a direct connection or through a pooler.

A pooler in transaction mode, such as PgBouncer, may give each transaction another server session, shared with other
clients. So through a pooler nothing is left in the session: every transaction brings its own settings.
"""

from collections.abc import Mapping
from typing import Any, Self

from django.db.backends.postgresql import base
from psycopg import Connection
from psycopg.pq import TransactionStatus

# Defaults, which the operator's own settings override.
# Prepared statements are lookups by key, so one plan serves all values. It is kept until the table is next analysed,
# so it should prefer an index even while the table is small. And compiling a plan takes longer than any query here.
_PLANNING = {"plan_cache_mode": "force_generic_plan", "random_page_cost": "1.1", "jit": "off"}
_TIMEOUTS = ("lock_timeout", "statement_timeout", "idle_in_transaction_session_timeout")
# The settings that the operator chose: in the server's configuration, for the database or role, or in the URL.
INSPECT = """
    SELECT pg_backend_pid(), name, reset_val FROM pg_settings
    WHERE name = 'synchronous_commit' OR (name = ANY(%s) AND source NOT IN ('default', 'session'))
"""
_DjangoCursor: Any = base.Cursor  # its type stubs leave out what it inherits from psycopg


class Session:
    def __init__(self, connection: Connection[Any]) -> None:
        self._connection = connection
        self._settings: dict[str, str] = {}
        self._timeouts: list[str] = []
        rows = connection.execute(INSPECT, [[*_PLANNING, *_TIMEOUTS]]).fetchall()
        self._configured: dict[str, str] = {name: value for _, name, value in rows}
        # A pooler tells its client a made-up process id, as it must route the client's cancel requests itself.
        self.is_pooled: bool = rows[0][0] != connection.info.backend_pid
        if self.is_pooled:
            connection.cursor_factory = type("PooledCursor", (_PooledCursor,), {"session": self})
        # A claim that is acknowledged and then lost can be granted again. Only `remote_apply` is stronger than `on`.
        commit_level = "remote_apply" if self._configured["synchronous_commit"] == "remote_apply" else "on"
        planning = {name: value for name, value in _PLANNING.items() if name not in self._configured}
        self._set({**planning, "synchronous_commit": commit_level})

    def limit(self, **milliseconds: int) -> None:
        """Set some of `_TIMEOUTS` until `lift_limits`. Where the operator's own is shorter, it stays."""
        self._timeouts = list(milliseconds)
        # In PostgreSQL, 0 means no time-out.
        self._set({name: str(min(ms, int(self._configured.get(name, 0)) or ms)) for name, ms in milliseconds.items()})

    def lift_limits(self) -> None:
        names, self._timeouts = self._timeouts, []
        for name in names:
            del self._settings[name]
        if names and not self.is_pooled:
            self._connection.execute("; ".join(f"RESET {name}" for name in names))

    def _set(self, settings: Mapping[str, str]) -> None:
        """Apply these to every later transaction. Names and values are our own constants, so they are not escaped."""
        self._settings.update(settings)
        if not self.is_pooled:
            self._connection.execute("; ".join(f"SET {name} = '{value}'" for name, value in settings.items()))

    @property
    def needs_settings(self) -> bool:
        """Whether the next statement starts a transaction that would otherwise lack them."""
        return self.is_pooled and self._connection.pgconn.transaction_status == TransactionStatus.IDLE

    def as_commands(self) -> list[str]:
        """Unlike a query, these take no snapshot, so SET TRANSACTION can still follow."""
        return [f"SET LOCAL {name} = '{value}'" for name, value in self._settings.items()]

    def as_query(self) -> str:
        """For a pipeline, where SET LOCAL works only after an explicit BEGIN."""
        return "SELECT " + ", ".join(f"set_config('{name}', '{value}', true)" for name, value in self._settings.items())


class _PooledCursor(_DjangoCursor):  # type: ignore[misc]
    """Sends the settings in one message with its statement. PostgreSQL runs such a message as one transaction."""

    session: Session

    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        commands = self.session.as_commands() if self.session.needs_settings else []
        super().execute("; ".join([*commands, query]) if commands else query, params, **options)
        for _ in commands:
            self.nextset()
        return self
