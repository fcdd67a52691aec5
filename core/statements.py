"""The hot path's statements, compiled once.

Building a query in the ORM costs several times what running it does. So `prepared` lets the ORM write a SELECT one
time, with slots for its values, and `insert` and `update` write theirs from a model's fields. They send no signals.

On PostgreSQL a write in a transaction travels with the next query, or with the commit, and so fails there.
"""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property, lru_cache, partial
from itertools import islice
from operator import itemgetter
from typing import Any, Generic, ParamSpec, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, JSONField, Model, QuerySet
from django.db.models.base import ModelState
from django.db.models.query import FlatValuesListIterable, ModelIterable

P = ParamSpec("P")
T = TypeVar("T")
# The server keeps a plan for each number of rows, and several statements share a round trip anyway.
_ROWS_IF_PREPARED = 20
_ROWS_OTHERWISE = 100  # within an old SQLite's 999 parameters, for the narrow rows that come in bulk


class _Slot(Expression):
    def __init__(self, position: int) -> None:
        super().__init__(output_field=Field())
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)


@dataclass(frozen=True)
class _Compiled:
    sql: str
    template: Sequence[Any]
    converters: Any
    make: Callable[[list[Any]], Any]
    locks: bool

    def parameters(self, values: Sequence[Any]) -> list[Any]:
        return [values[each.position] if type(each) is _Slot else each for each in self.template]


class prepared(Generic[P, T]):
    """Decorates a function that builds a query set. Calling the result gives that query's rows.

    The function runs once, so it may only pass its arguments to lookups, and never look at them. They are given by
    position, and are strings, numbers, UUIDs or times. The query may annotate, but not `select_related`.
    """

    def __init__(self, build: Callable[P, QuerySet[Any, T]]) -> None:
        self._build: Any = build

    def __call__(self, *values: P.args, **_: P.kwargs) -> list[T]:
        connection, query = _connection(), self._compiled
        if _has_pipeline(connection):
            rows = connection.read(query.sql, query.parameters(values), locks=query.locks)
        else:
            rows = _execute(connection, query.sql, [_plain(each, connection) for each in query.parameters(values)])
        for row in rows:
            for column, (functions, expression) in query.converters:
                for convert in functions:
                    row[column] = convert(row[column], expression, connection)
        return list(map(query.make, rows))

    def prefetch(self, *values: P.args, **_: P.kwargs) -> None:
        """Say that this call is coming, so that it can share a round trip with the next query.

        The call may then get the rows as they were at that trip, but never as they were before a write or a lock on
        this connection, or in an earlier transaction or HTTP request.
        """
        connection, query = _connection(), self._compiled
        if _has_pipeline(connection):
            connection.prefetch(query.sql, query.parameters(values), locks=query.locks)

    ahead = prefetch

    @cached_property
    def _compiled(self) -> _Compiled:
        queryset = self._build(*map(_Slot, range(len(inspect.signature(self._build).parameters))))
        compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, template = compiler.as_sql()
        converters = list(compiler.get_converters([column for column, _, _ in compiler.select]).items())
        make: Any = itemgetter(0) if queryset._iterable_class is FlatValuesListIterable else tuple
        if queryset._iterable_class is ModelIterable:
            annotations = queryset.query.annotations
            names = [alias if alias in annotations else column.target.attname for column, _, alias in compiler.select]
            make = partial(_instance, queryset.model, names)
        return _Compiled(sql, template, converters, make, queryset.query.select_for_update)


def insert(rows: Iterable[Model], *, numbered: bool = False) -> None:
    """Store new rows of one model. With `numbered`, each learns the primary key that the database gave it."""
    connection, rest = _connection(), iter(rows)
    while batch := list(islice(rest, _ROWS_IF_PREPARED if _has_pipeline(connection) else _ROWS_OTHERWISE)):
        sql, fields = _insertion(type(batch[0]), len(batch))
        values = [value for row in batch for value in _values(row, fields, connection)]
        if numbered:
            for row, pk in zip(batch, _insert_numbered(connection, sql, values, batch), strict=True):
                row.pk = pk
        else:
            _write(connection, sql, values)
        for row in batch:
            row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def update(row: Model, names: Iterable[str]) -> None:
    """Store these fields of a row that cannot have been deleted since it was read."""
    if row._state.adding:
        raise RuntimeError(f"{row._meta.label} {row.pk} is not stored.")
    connection = _connection()
    sql, fields = _update(type(row), tuple(names))
    _write(connection, sql, _values(row, fields, connection))


@cache
def _insertion(model: Any, count: int) -> tuple[str, list[Any]]:
    meta = model._meta
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    columns, slots = ", ".join(f'"{field.column}"' for field in fields), f"({', '.join(['%s'] * len(fields))})"
    return f'INSERT INTO "{meta.db_table}" ({columns}) VALUES {", ".join([slots] * count)}', fields


def _insert_numbered(connection: Any, sql: str, values: list[Any], batch: list[Model]) -> Sequence[int]:
    if connection.vendor == "sqlite":
        # It lacks RETURNING before 3.35. With one writer at a time, a statement's rows are numbered in a row.
        _execute(connection, sql, values)
        [[last]] = _execute(connection, "SELECT last_insert_rowid()", [])
        return range(last - len(batch) + 1, last + 1)
    sql += f' RETURNING "{batch[0]._meta.pk.column}"'
    rows = connection.read(sql, values, locks=True) if _has_pipeline(connection) else _execute(connection, sql, values)
    return sorted(pk for (pk,) in rows)


@lru_cache(maxsize=512)
def _update(model: Any, names: tuple[str, ...]) -> tuple[str, list[Any]]:
    meta = model._meta
    fields = list(dict.fromkeys(map(meta.get_field, names)))
    changes = ", ".join(f'"{field.column}" = %s' for field in fields)
    return f'UPDATE "{meta.db_table}" SET {changes} WHERE "{meta.pk.column}" = %s', [*fields, meta.pk]


def _values(row: Model, fields: list[Any], connection: Any) -> list[Any]:
    # PostgreSQL takes every type but JSON as Python has it.
    as_is, stored = connection.vendor == "postgresql", vars(row)
    return [
        stored[field.attname]
        if as_is and type(field) is not JSONField
        else field.get_db_prep_save(stored[field.attname], connection)
        for field in fields
    ]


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


def _instance(model: Any, names: list[str], row: list[Any]) -> Any:
    instance, state = model.__new__(model), ModelState()
    state.adding, state.db = False, DEFAULT_DB_ALIAS
    vars(instance).update(zip(names, row, strict=True), _state=state)
    return instance
