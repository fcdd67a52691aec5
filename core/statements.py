"""The hot path's statements, compiled once.

Building a query in the ORM costs several times what running it does. So `prepared` lets the ORM write a SELECT one
time, with placeholders for its values, and `insert` and `update` write theirs from a model's fields. They send no
signals.

On PostgreSQL a write in a transaction travels with the next query, or with the commit, and so fails there.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache, cached_property, lru_cache
from itertools import chain, islice
from types import NoneType
from typing import Any, Generic, NoReturn, ParamSpec, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, JSONField, Model, QuerySet

from core import django_internals

P = ParamSpec("P")
T = TypeVar("T")
# The server keeps a plan for each number of rows, and several statements share a round trip anyway.
_ROWS_IF_PREPARED = 20
_ROWS_OTHERWISE = 100


class _Placeholder(Expression):
    def __init__(self, position: int) -> None:
        super().__init__(output_field=Field())
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)

    def __str__(self) -> NoReturn:
        raise TypeError("A prepared query cannot format its arguments. It may only pass them on to lookups.")


class _Fields:
    """The fields that a write takes its values from."""

    def __init__(self, fields: list[Any]) -> None:
        self._names = [field.attname for field in fields]
        self._all = list(enumerate(fields))
        self._json = [(position, field) for position, field in self._all if isinstance(field, JSONField)]

    def values(self, row: Model, connection: Any) -> list[Any]:
        values = list(map(vars(row).__getitem__, self._names))
        # PostgreSQL takes every type but JSON as Python has it.
        for position, field in self._json if connection.vendor == "postgresql" else self._all:
            if values[position] is not None:
                values[position] = field.get_db_prep_save(values[position], connection)
        return values


class prepared(Generic[P, T]):
    """Decorates a function that builds a query set. Calling the result gives that query's rows.

    The function gets placeholders, so it must only pass its arguments on to lookups, and never branch on them.
    Callers give the values by position: strings, numbers, UUIDs or times. `select_related`, `values`, None as a value
    and a `clock.now()` in the function each raise TypeError.
    """

    def __init__(self, build: Callable[P, QuerySet[Any, T]]) -> None:
        self._build: Any = build
        self._placeholders = [_Placeholder(n) for n in range(len(inspect.signature(build).parameters))]

    def __call__(self, *values: P.args, **named: P.kwargs) -> list[T]:
        connection, query, parameters = _connection(), self._compiled, self._parameters(values, named)
        if _has_pipeline(connection):
            rows = connection.read(query.sql, parameters, locks=query.locks)
        else:
            rows = _execute(connection, query.sql, [_plain(each, connection) for each in parameters])
        return query.results(rows, connection) if rows else []

    def prefetch(self, *values: P.args, **named: P.kwargs) -> None:
        """Say that this call is coming, so that it can share a round trip with the next query.

        The call may then get the rows as they were at that trip, but never as they were before a write or a lock on
        this connection, or in an earlier transaction or HTTP request.
        """
        connection, query = _connection(), self._compiled
        if _has_pipeline(connection):
            connection.prefetch(query.sql, self._parameters(values, named), locks=query.locks)

    def _parameters(self, values: tuple[Any, ...], named: Mapping[str, Any]) -> list[Any]:
        if named or len(values) != len(self._placeholders):
            raise TypeError(f"{self._build.__name__} takes {len(self._placeholders)} values, by position.")
        if NoneType in map(type, values):
            raise TypeError(f"{self._build.__name__} cannot take None: its SQL would compare with NULL.")
        constants, sources = self._sources
        return list(map((values + constants).__getitem__, sources))

    @cached_property
    def _sources(self) -> tuple[tuple[Any, ...], list[int]]:
        """The SQL's parameters, and where each is found in the caller's values followed by those."""
        given, parameters = len(self._placeholders), tuple(self._compiled.parameters)
        return parameters, [
            each.position if type(each) is _Placeholder else given + n for n, each in enumerate(parameters)
        ]

    @cached_property
    def _compiled(self) -> django_internals.CompiledQuery:
        # Built twice, to catch a value such as `clock.now()`, which would stay as it was at the first call.
        first, second = (django_internals.compile_query(self._build(*self._placeholders)) for _ in range(2))
        if (first.sql, first.parameters) != (second.sql, second.parameters):
            raise TypeError(f"{self._build.__name__} uses a value that changes, such as the time. Pass it in.")
        return first


def together(calls: Sequence[tuple[prepared[..., T], tuple[Any, ...]]]) -> list[list[T]]:
    """The rows of each query for its values, in one round trip."""
    for query, values in calls:
        query.prefetch(*values)
    return [query(*values) for query, values in calls]


def insert(rows: Iterable[Model], *, numbered: bool = False, unless_stored: bool = False) -> None:
    """Store new rows of one model.

    With `numbered`, each learns the primary key that the database gave it. With `unless_stored`, a row whose key is
    taken is left out.
    """
    connection, rest = _connection(), iter(rows)
    while batch := list(islice(rest, _ROWS_IF_PREPARED if _has_pipeline(connection) else _ROWS_OTHERWISE)):
        sql, fields = _insertion(type(batch[0]), len(batch))
        values = list(chain.from_iterable(fields.values(row, connection) for row in batch))
        sql += " ON CONFLICT DO NOTHING" if unless_stored else ""
        if numbered:
            for row, pk in zip(batch, _insert_numbered(connection, sql, values, batch), strict=True):
                row.pk = pk
        else:
            _write(connection, sql, values)
        for row in batch:
            django_internals.mark_stored(row)


def update(row: Model, names: Iterable[str]) -> None:
    """Store these fields of a row that cannot have been deleted since it was read."""
    if not django_internals.is_stored(row):
        raise RuntimeError(f"{row._meta.label} {row.pk} is not stored.")
    connection = _connection()
    sql, fields = _update(type(row), tuple(names))
    _write(connection, sql, fields.values(row, connection))


def increment(row: Model, name: str) -> None:
    """Add one to what the database holds in this field, which may be more than the row says."""
    meta: Any = row._meta
    connection = _connection()
    column, key = (field.column for field in (meta.get_field(name), meta.pk))
    sql = f'UPDATE "{meta.db_table}" SET "{column}" = "{column}" + 1 WHERE "{key}" = %s'
    _write(connection, sql, [meta.pk.get_db_prep_value(row.pk, connection)])


@cache
def _insertion(model: Any, count: int) -> tuple[str, _Fields]:
    meta = model._meta
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    columns, slots = ", ".join(f'"{field.column}"' for field in fields), f"({', '.join(['%s'] * len(fields))})"
    return f'INSERT INTO "{meta.db_table}" ({columns}) VALUES {", ".join([slots] * count)}', _Fields(fields)


def _insert_numbered(connection: Any, sql: str, values: list[Any], batch: list[Model]) -> Sequence[int]:
    sql += f' RETURNING "{batch[0]._meta.pk.column}"'
    rows = connection.read(sql, values, locks=True) if _has_pipeline(connection) else _execute(connection, sql, values)
    return sorted(pk for (pk,) in rows)


@lru_cache(maxsize=512)
def _update(model: Any, names: tuple[str, ...]) -> tuple[str, _Fields]:
    meta = model._meta
    fields = list(dict.fromkeys(map(meta.get_field, names)))
    changes = ", ".join(f'"{field.column}" = %s' for field in fields)
    return f'UPDATE "{meta.db_table}" SET {changes} WHERE "{meta.pk.column}" = %s', _Fields([*fields, meta.pk])


def _connection() -> Any:
    return connections[DEFAULT_DB_ALIAS]


def _has_pipeline(connection: Any) -> bool:
    """Whoever logs or wraps queries gets an ordinary cursor to watch."""
    return connection.vendor == "postgresql" and not connection.force_debug_cursor and not connection.execute_wrappers


def _write(connection: Any, sql: str, values: list[Any]) -> None:
    if _has_pipeline(connection):
        connection.write(sql, values)
    else:
        _execute(connection, sql, values)


def _execute(connection: Any, sql: str, parameters: list[Any]) -> list[list[Any]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(map(list, cursor.fetchall())) if cursor.description else []


def _plain(value: Any, connection: Any) -> Any:
    if isinstance(value, UUID) and not connection.features.has_native_uuid_field:
        return value.hex
    return connection.ops.adapt_datetimefield_value(value) if isinstance(value, datetime) else value
