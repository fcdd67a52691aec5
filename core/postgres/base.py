"""Keeps a connection's pipeline in step with everything else that Django does on that connection."""

import time
from collections.abc import Sequence
from typing import Any

from django.db import InternalError
from django.db.backends.postgresql import base
from psycopg import Error
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool, PoolTimeout

from core.postgres.pipeline import Pipeline, Statement
from core.postgres.session import Session
from core.postgres.silence import SET_UP_SECONDS, WORK_SECONDS, NoAnswer, Probe, Watch, WatchedConnection

_POOL_SECONDS = 5
_Django: Any = base.DatabaseWrapper  # its type stubs leave out the methods that a backend overrides


class DatabaseWrapper(_Django):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._unsent: list[Statement] = []
        self._prefetched: dict[tuple[Any, ...], Statement] = {}
        self._silence_seconds: float | None = WORK_SECONDS

    def read(self, sql: str, parameters: Sequence[Any], *, locks: bool) -> list[list[Any]]:
        """`locks` says that the statement locks or writes rows, so that what was read before it is out of date."""
        statement = self._prefetched.pop((sql, *parameters), None) if self._prefetched else None
        statement = statement or self._add(sql, parameters, locks)
        if statement.rows is None:
            self._send()
        assert statement.rows is not None
        return statement.rows

    def prefetch(self, sql: str, parameters: Sequence[Any], *, locks: bool) -> None:
        self._prefetched[sql, *parameters] = self._add(sql, parameters, locks)

    def write(self, sql: str, parameters: Sequence[Any]) -> None:
        self._add(sql, parameters, locks=True)
        if self.autocommit:
            self._send()

    def _add(self, sql: str, parameters: Sequence[Any], locks: bool) -> Statement:
        if self.connection is None:
            self.ensure_connection()
        self.validate_no_broken_transaction()
        if locks:
            self._prefetched.clear()
        pipeline = self._pipeline
        with self.wrap_database_errors:
            if not self.autocommit and not self._unsent and pipeline.status == TransactionStatus.IDLE:
                self._unsent.append(pipeline.statement("BEGIN"))
            self._unsent.append(statement := pipeline.statement(sql, parameters))
        return statement

    def _send(self) -> None:
        statements, self._unsent = self._unsent, []
        try:
            with self.wrap_database_errors:
                self._pipeline.run(statements)
        except BaseException:
            self._prefetched.clear()
            raise

    def _forget(self) -> None:
        self._unsent.clear()
        self._prefetched.clear()

    def wait_for_answers(self, seconds: float | None) -> None:
        """How long the server may be silent, from now on. None outwaits even a frozen server, once connected."""
        self._silence_seconds = seconds
        if self.connection is not None:
            self.connection.watch = Watch(seconds, self._probe)

    def get_new_connection(self, conn_params: Any) -> Any:
        self._forget()
        self._probe = _probe_of(self.pool, conn_params)
        connection = self._working_connection(conn_params)
        try:
            connection.autocommit = True  # a rollback must not undo the settings
            if "statements" in vars(connection):  # one from the pool still has its prepared statements
                connection.statements.session.lift_limits()  # they were for its last user
            else:
                connection.statements = Pipeline(connection, Session(connection))
        except BaseException:
            connection.close()
            self.pool.putconn(connection)  # Django does not hold it yet, so nothing else would free its place
            raise
        connection.watch = Watch(self._silence_seconds, self._probe)
        self._pipeline: Pipeline = connection.statements
        self.session: Session = self._pipeline.session
        return connection

    def _working_connection(self, conn_params: Any) -> WatchedConnection:
        """After a restart all are dead, and the pool's own health check would pause for seconds between them."""
        connection = self._from_pool(conn_params)
        try:
            self.pool.check_connection(connection)
        except Error as error:
            self.pool.drain()
            self.pool.putconn(connection)
            if isinstance(error, NoAnswer):  # the caller has waited long enough
                raise
            return self._from_pool(conn_params)
        return connection

    def _from_pool(self, conn_params: Any) -> WatchedConnection:
        """Waits in turns of the pool's own short time-out, so that a probe's verdict can end the wait."""
        give_up_at = time.monotonic() + _POOL_SECONDS
        while time.monotonic() < give_up_at:
            self._probe.require_service()
            try:
                connection: WatchedConnection = super().get_new_connection(conn_params)
            except PoolTimeout:
                self._probe.start()
            else:
                connection.watch = Watch(SET_UP_SECONDS, self._probe)
                return connection
        self._probe.pool_is_starved = True
        raise PoolTimeout(f"No connection to PostgreSQL could be had in {_POOL_SECONDS} s.")

    def create_cursor(self, name: Any = None) -> Any:
        self._prefetched.clear()
        if self._unsent:
            self._send()
        if self.session.needs_settings and not self.autocommit:
            self._pipeline.begin()
        return super().create_cursor(name)

    def chunked_cursor(self) -> Any:
        self.ensure_connection()
        # Outside a transaction, a server-side cursor would stay behind in a session that is no longer ours.
        return self.cursor() if self.session.is_pooled and self.autocommit else super().chunked_cursor()

    def set_autocommit(self, autocommit: bool, force_begin_transaction_with_broken_autocommit: bool = False) -> None:
        self.validate_no_atomic_block()
        self._forget()  # between transactions, only reads can be unsent
        super().set_autocommit(autocommit, force_begin_transaction_with_broken_autocommit)

    def commit(self) -> None:
        self.validate_no_atomic_block()
        if self.connection is not None and self._pipeline.status == TransactionStatus.INERROR:
            # PostgreSQL would roll back and report success.
            raise InternalError("The transaction cannot commit, as one of its statements failed.")
        if self._unsent:
            self.write("COMMIT", ())
            self._send()
        super().commit()  # psycopg sends nothing if the transaction has ended

    def rollback(self) -> None:
        self.validate_no_atomic_block()
        self._forget()
        super().rollback()

    def savepoint_rollback(self, sid: str) -> None:
        self._forget()  # making the savepoint sent all that came before it
        super().savepoint_rollback(sid)

    def close_if_unusable_or_obsolete(self) -> None:
        """Django calls this at both edges of a request."""
        if not self.in_atomic_block:
            self._forget()
        super().close_if_unusable_or_obsolete()


def _probe_of(pool: ConnectionPool[Any], parameters: dict[str, Any]) -> Probe:
    """Django makes the pool, and opens it for the first connection."""
    if "probe" not in vars(pool):
        pool.connection_class = WatchedConnection
        vars(pool).setdefault("probe", Probe(pool, parameters))
    probe: Probe = vars(pool)["probe"]
    return probe
