"""Keeping the database's planner on the index that a query is meant to use."""

from django.db.models import Case, Q, Value, When
from django.db.models.lookups import Exact


def without_index(condition: Q) -> Exact:
    """The same filter, in a form that no index serves."""
    return Exact(Case(When(condition, then=Value(1)), default=Value(0)), 1)
