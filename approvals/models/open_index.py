"""Indexes of open requests, which PostgreSQL cannot mistake for one another."""

from typing import Any
from uuid import UUID

from django.db.models import Index, Q

#: For a query about the open requests of all workspaces. Its second part holds for every row: see `OpenIndex`.
OPEN_ANYWHERE = Q(due_at__isnull=False) & ~Q(workspace_id=UUID(int=0))


class OpenIndex(Index):
    """On PostgreSQL, only a query that has a condition on the column `within` can use it.

    If nothing was open at the last ANALYZE, each of these indexes looks empty, and so as good as any other. A lookup
    by run could then read every open request, through the index by runner.
    """

    def __init__(self, *, fields: list[str], within: str, name: str) -> None:
        super().__init__(fields=fields, name=name, condition=Q(due_at__isnull=False))
        self.within = within

    def create_sql(self, model: Any, schema_editor: Any, using: str = "", **options: Any) -> Any:
        condition = Q(due_at__isnull=False)
        if schema_editor.connection.vendor == "postgresql":  # SQLite would then never use the index
            condition &= Q(**{f"{self.within}__isnull": False})
        index = Index(fields=self.fields, name=self.name, condition=condition)
        return index.create_sql(model, schema_editor, using, **options)

    def deconstruct(self) -> tuple[str, tuple[Any, ...], dict[str, Any]]:
        options = {"fields": self.fields, "within": self.within, "name": self.name}
        return "approvals.models.open_index.OpenIndex", (), options
