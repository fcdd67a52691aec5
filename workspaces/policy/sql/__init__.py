"""What a text of SQL does. sqlglot is slow to import and can backtrack without bound, so only the sandbox runs it."""

from dataclasses import dataclass
from difflib import get_close_matches

from workspaces.policy import sandbox
from workspaces.policy.errors import CannotEvaluate

DIALECTS = (
    *("postgres", "mysql", "sqlite", "athena", "bigquery", "clickhouse", "databricks", "dax", "doris", "dremio"),
    *("drill", "druid", "duckdb", "dune", "exasol", "fabric", "hive", "materialize", "oracle", "presto", "prql"),
    *("redshift", "risingwave", "singlestore", "snowflake", "solr", "spark", "spark2", "starrocks", "tableau"),
    *("teradata", "trino", "tsql"),
)
PARSER_MODULE = "workspaces.policy.sql.statements"


@dataclass(frozen=True)
class Statement:
    # Where it stands in the text.
    start: int
    end: int
    # Its own kind, and then those of the statements in it.
    kinds: tuple[str, ...]
    # With their schemas, where those are written.
    tables: tuple[tuple[str, ...], ...]
    # Which of `update` and `delete` it does with no WHERE.
    unbounded: tuple[str, ...]
    # Ends the sentence "It is not read-only, as it …", and quotes nothing from the text.
    why_not_read_only: str | None


@dataclass(frozen=True)
class Script:
    parts: tuple[Statement, ...]

    @property
    def read_only(self) -> bool:
        return not any(each.why_not_read_only for each in self.parts)

    @property
    def statements(self) -> list[str]:
        return [kind for each in self.parts for kind in each.kinds]

    @property
    def unbounded(self) -> bool:
        return any(each.unbounded for each in self.parts)

    @property
    def qualified_tables(self) -> list[str]:
        return list(dict.fromkeys(".".join(table) for each in self.parts for table in each.tables))

    @property
    def tables(self) -> list[str]:
        """`hr.staff` is also given as `staff`, so it neither hides a forbidden table nor passes as an allowed one."""
        tables = (table for each in self.parts for table in each.tables)
        return list(dict.fromkeys(".".join(table[n:]) for table in tables for n in reversed(range(len(table)))))


def check_dialect(dialect: str) -> None:
    if dialect not in DIALECTS:
        close = get_close_matches(dialect.lower(), DIALECTS, 1)
        hint = f"Did you mean `{close[0]}`?" if close else f"The dialects are {', '.join(DIALECTS)}."
        raise ValueError(f"`{dialect}` is no SQL dialect. {hint}")


def parse(text: str, dialect: str) -> Script:
    if dialect not in DIALECTS:
        raise CannotEvaluate("the SQL dialect is unknown")
    try:
        return sandbox.run(_parse, text, dialect, imports=[PARSER_MODULE])
    except sandbox.TooCostly:
        raise CannotEvaluate("the SQL takes too much time or memory to parse") from None


def _parse(text: str, dialect: str) -> Script:
    from workspaces.policy.sql import statements

    return Script(tuple(statements.read(text, dialect)))
