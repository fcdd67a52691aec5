"""The undocumented parts of Django that we rely on. Look here first when upgrading Django.

Each has a test in `tests/core/test_django_internals.py`.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import msgspec
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import JSONField, Model
from django.db.models.base import ModelState
from django.db.models.fields.related_descriptors import ForwardManyToOneDescriptor
from django.db.models.query import FlatValuesListIterable, ModelIterable, ValuesListIterable


@dataclass(frozen=True)
class CompiledQuery:
    sql: str
    parameters: Sequence[Any]
    locks: bool
    # For each column that needs it: its position, Django's converters, and its expression.
    converters: list[tuple[int, tuple[list[Any], Any]]]
    make_result: Callable[[list[Any]], Any]

    def results(self, rows: list[list[Any]], connection: Any) -> list[Any]:
        """What iterating over the query set would have given for these rows."""
        for row in rows:
            for column, (functions, expression) in self.converters:
                for convert in functions:
                    row[column] = convert(row[column], expression, connection)
        return list(map(self.make_result, rows))


def compile_query(queryset: Any) -> CompiledQuery:
    """Raises TypeError for a query set whose results it could not reproduce."""
    query, kind = queryset.query, queryset._iterable_class
    if query.select_related or queryset._prefetch_related_lookups or query.extra:
        raise TypeError("A prepared query cannot use select_related(), prefetch_related() or extra().")
    compiler = query.get_compiler(DEFAULT_DB_ALIAS)
    sql, parameters = compiler.as_sql()
    make_result: Callable[[list[Any]], Any]
    if kind is ModelIterable:
        names = [alias if alias in query.annotations else column.target.attname for column, _, alias in compiler.select]
        make_result = partial(_instance, queryset.model, names)
    elif kind is FlatValuesListIterable:
        make_result = itemgetter(0)
    elif kind is ValuesListIterable:
        make_result = tuple
    else:
        raise TypeError("A prepared query cannot use values() or named tuples. Use values_list().")
    converters = compiler.get_converters([column for column, _, _ in compiler.select])
    if compiler.connection.vendor == "postgresql":
        for position, (_, column) in converters.items():
            if type(column.output_field) is JSONField:
                converters[position] = [_from_jsonb], column
    return CompiledQuery(sql, parameters, query.select_for_update, list(converters.items()), make_result)


def is_stored(row: Model) -> bool:
    return not row._state.adding


def mark_stored(row: Model) -> None:
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def forget_related(row: Model, key: str) -> None:
    """Free the row that a foreign key has loaded, if it has."""
    row._state.fields_cache.pop(key, None)


def follow_with(key: Any, by_pk: Callable[[Any], list[Any]]) -> None:
    """Make a foreign key load its row with `by_pk`. Call it before the key is added to its model."""

    class Loader(ForwardManyToOneDescriptor):  # type: ignore[type-arg]
        def get_object(self, instance: Model) -> Any:
            return by_pk(getattr(instance, self.field.attname))[0]

    key.forward_related_accessor_class = Loader


def forget_session_key(session: Any) -> None:
    session._session_key = None


def keep_connections_in_thread_locals() -> None:
    """For a process with no async views: `threading.local` is several times faster than asgiref's `Local`."""
    vars(connections)["_connections"] = threading.local()


def _from_jsonb(text: str | None, expression: Any, connection: Any) -> Any:
    """What `JSONField` would make of it, several times faster."""
    return text and msgspec.json.decode(text)


def _instance(model: Any, names: list[str], row: list[Any]) -> Any:
    """Skips `Model.__init__`, and its signals."""
    instance = model.__new__(model)
    vars(instance).update(zip(names, row, strict=True), _state=ModelState())
    mark_stored(instance)
    return instance
