"""Making new rows of the hot path's models without Django's slow look at each field."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.db.models import DEFERRED


class QuickRows:
    """For a model's bases. `Model(**values)` gives the same instance, at a fraction of the cost for a wide table."""

    def __init__(self, *ordered: Any, **named: Any) -> None:
        model: type = type(self)
        layout = _layout(model)
        if ordered or not named.keys() <= layout.names:
            super().__init__(*ordered, **named)
            return
        super().__init__(*[DEFERRED] * len(layout.defaults))
        values = vars(self)
        values.update(layout.defaults)
        for name, make in layout.makers:
            if name not in named:
                values[name] = make()
        related = [(name, named.pop(name)) for name in layout.relations.intersection(named)]
        values.update(named)
        for name, row in related:
            setattr(self, name, row)


@dataclass(frozen=True)
class _Layout:
    defaults: dict[str, Any]
    # For the defaults that are made anew for each row, such as an id or an empty list.
    makers: list[tuple[str, Callable[[], Any]]]
    relations: frozenset[str]
    names: frozenset[str]


@cache
def _layout(model: Any) -> _Layout:
    fields = model._meta.concrete_fields
    defaults = {field.attname: field.get_default() for field in fields}
    makers = [(field.attname, field.default) for field in fields if field.has_default() and callable(field.default)]
    relations = frozenset(field.name for field in fields if field.is_relation)
    return _Layout(defaults, makers, relations, relations.union(defaults))
