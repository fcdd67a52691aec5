"""Prepared statements, sent several at a time straight through libpq.

Django's cursors put the values into the SQL, so the server plans every statement anew, and a psycopg cursor sets up
its converters anew for each. Here both are done once for each connection. And a statement waits until some answer is
needed, as a round trip costs more than most statements do. The server still runs them in order, each with a snapshot
of its own.

Through a pooler, statements are sent with their text each time, as the next transaction may get another session.
"""

import hashlib
import select
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from psycopg import OperationalError, abc, adapters, errors, pq
from psycopg.adapt import PyFormat, Transformer
from psycopg.types.datetime import TimestamptzLoader

from core.postgres.session import Session
from core.postgres.silence import TICK_SECONDS, WatchedConnection

_DONE = (pq.ExecStatus.COMMAND_OK, pq.ExecStatus.TUPLES_OK)
_END = pq.ExecStatus.PIPELINE_SYNC
_BINARY, _TEXT = PyFormat.BINARY, PyFormat.TEXT


@dataclass(slots=True)
class Statement:
    # A prepared statement's name, or through a pooler its SQL.
    command: bytes
    converter: abc.Transformer
    values: Sequence[Any]
    formats: Any
    # None until it has been sent and answered.
    rows: list[list[Any]] | None = None


class Pipeline:
    def __init__(self, connection: WatchedConnection, session: Session) -> None:
        self.session = session
        self._connection, self._link = connection, connection.pgconn
        self._known: dict[str, tuple[bytes, abc.Transformer]] = {}
        self._socket = select.poll()
        self._queue: Callable[..., None] = (
            self._link.send_query_params if session.is_pooled else self._link.send_query_prepared
        )

    @property
    def status(self) -> int:
        return self._link.transaction_status

    def statement(self, sql: str, parameters: Sequence[Any] = ()) -> Statement:
        """`sql` has `%s` for each parameter."""
        command, converter = self._known.get(sql) or self._prepare(sql, len(parameters))
        formats = [_BINARY if type(each) is bytes else _TEXT for each in parameters]
        values = converter.dump_sequence(parameters, formats)
        return Statement(command, converter, values, converter.formats)

    def begin(self) -> None:
        """Start a transaction that has the session's settings, for an ordinary cursor to go on with."""
        commands = "; ".join(["BEGIN", *self.session.as_commands()]).encode()
        self._require_done(self._exchange(self._link.send_query, commands)[-1])

    def run(self, statements: list[Statement]) -> None:
        """Raises the first error. The server skips what follows it, a COMMIT included."""
        if self.session.needs_settings:
            statements = [self.statement(self.session.as_query()), *statements]
        for statement, result in zip(statements, self._exchange(self._send, statements), strict=True):
            self._require_done(result)
            statement.rows = _rows(result, statement.converter) if result.ntuples else []

    def _send(self, statements: list[Statement]) -> None:
        if are_several := len(statements) > 1:
            self._link.enter_pipeline_mode()
        for each in statements:
            self._queue(each.command, each.values, param_formats=each.formats)
        if are_several:
            self._link.pipeline_sync()

    def _exchange(self, send: Callable[..., None], *arguments: Any) -> list[Any]:
        """One round trip. libpq's blocking calls would do the same, but cannot give up on a frozen server."""
        try:
            send(*arguments)
            while self._link.flush():
                self._wait(select.POLLIN | select.POLLOUT)
            return self._results()
        except BaseException:
            self._connection.close()  # answers may still be on their way, and would be taken for those of others
            raise

    def _results(self) -> list[Any]:
        link, are_several = self._link, self._link.pipeline_status
        results: list[Any] = []
        while True:
            while link.is_busy():
                self._wait(select.POLLIN)
            if result := link.get_result():
                if result.status == _END:
                    link.exit_pipeline_mode()
                    return results
                results.append(result)
                if are_several and result.status in _DONE:
                    link.get_result()  # the None that follows each statement's result, which never has to wait
            elif link.status != pq.ConnStatus.OK:
                raise OperationalError(link.get_error_message())
            elif not are_several:
                return results

    def _wait(self, events: int) -> None:
        self._socket.register(self._link.socket, events)
        silent_for = 0.0
        while not self._socket.poll(TICK_SECONDS * 1000):
            silent_for += TICK_SECONDS
            self._connection.watch.check(silent_for)
        self._link.consume_input()

    def _prepare(self, sql: str, count: int) -> tuple[bytes, abc.Transformer]:
        command = numbered = (sql % tuple(f"${n + 1}" for n in range(count))).encode()
        if not self.session.is_pooled:
            # Named after its text, so that even a pooler that we failed to notice cannot run another in its place.
            command = b"secondkey_" + hashlib.sha256(numbered).hexdigest()[:32].encode()
            self._require_done(self._exchange(self._link.send_prepare, command, numbered)[0])
        context = self._connection.cursor()
        # Django's loader is Python, and only labels the time as UTC, which the session is in already.
        times = adapters.types["timestamptz"].oid
        context.adapters.register_loader(times, adapters.get_loader(times, pq.Format.TEXT) or TimestamptzLoader)
        self._known[sql] = command, Transformer(context)
        return self._known[sql]

    def _require_done(self, result: Any) -> None:
        if result.status not in _DONE:
            if self._link.status != pq.ConnStatus.OK:
                raise OperationalError(result.get_error_message())
            raise errors.error_from_result(result)


def _rows(result: Any, converter: abc.Transformer) -> list[list[Any]]:
    converter.set_pgresult(result, set_loaders=converter.pgresult is None)
    rows = converter.load_rows(0, result.ntuples, list)
    result.clear()  # or the converter would keep it, and it may be megabytes
    return rows
