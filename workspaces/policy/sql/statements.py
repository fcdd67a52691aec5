"""Reads each statement's kinds and tables from sqlglot's tree."""

import logging
from collections.abc import Iterator
from itertools import accumulate, groupby

from sqlglot import Token, TokenType, exp
from sqlglot.dialects.dialect import Dialect

from workspaces.policy.errors import CannotEvaluate
from workspaces.policy.sandbox import TooCostly
from workspaces.policy.sql import Statement, lexing, read_only

# It logs the text of whatever it does not know. A filter, as each `django.setup()` resets a logger's `disabled`.
logging.getLogger("sqlglot").addFilter(lambda record: False)

MOST_NESTING = 24

_KINDS: dict[type[exp.Expr], str] = {
    exp.Select: "select",
    exp.Insert: "insert",
    exp.Update: "update",
    exp.Delete: "delete",
    exp.Merge: "merge",
    exp.Create: "create",
    exp.Into: "create",
    exp.Alter: "alter",
    exp.Drop: "drop",
    exp.TruncateTable: "truncate",
    exp.Grant: "grant",
    exp.Revoke: "revoke",
    exp.Copy: "copy",
    exp.Comment: "comment",
    exp.Analyze: "analyze",
    exp.Transaction: "begin",
    exp.Commit: "commit",
    exp.Rollback: "rollback",
    exp.Set: "set",
    exp.Use: "use",
    exp.Pragma: "pragma",
    exp.Attach: "attach",
    exp.Detach: "detach",
    exp.Show: "show",
    exp.Describe: "describe",
}
# The body of any other, such as a function or a trigger, is code that the parser does not read.
_CREATABLE = ("TABLE", "VIEW", "INDEX", "SCHEMA", "DATABASE", "SEQUENCE")
_DEPTH = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1, TokenType.L_BRACKET: 1, TokenType.R_BRACKET: -1}
# T-SQL needs no semicolon between statements, and sqlglot takes the DELETE in `SELECT 1 DELETE FROM t` for an alias.
_TSQL_STATEMENTS = frozenset(
    """alter backup begin break checkpoint close commit continue create dbcc deallocate declare delete deny drop exec
    execute fetch goto grant if insert kill merge open print raiserror readtext reconfigure restore return revert
    revoke rollback save select set setuser shutdown truncate update updatetext use waitfor while writetext""".split()  # noqa: SIM905
)


def read(text: str, dialect: str) -> list[Statement]:
    try:
        groups = groupby(lexing.tokens(text, dialect), lambda token: token.token_type == TokenType.SEMICOLON)
        found = [_statement(list(tokens), text, dialect) for is_separator, tokens in groups if not is_separator]
    except (CannotEvaluate, MemoryError, TooCostly):
        raise
    except RecursionError:
        raise CannotEvaluate("the SQL is nested too deeply") from None
    except Exception:  # beside its own errors, which quote the text, sqlglot raises any kind on odd input
        raise CannotEvaluate("the SQL does not parse") from None
    if not found:
        raise CannotEvaluate("the SQL holds no statement")
    return found


def _statement(tokens: list[Token], text: str, dialect: str) -> Statement:
    if max(accumulate(_DEPTH.get(token.token_type, 0) for token in tokens)) > MOST_NESTING:
        raise CannotEvaluate("the SQL is nested too deeply")
    (tree,) = Dialect.get_or_raise(dialect).parser().parse(tokens, text)
    assert tree
    nodes = list(tree.dfs())
    kinds = [kind for node in nodes for kind in _kinds(node)]
    if isinstance(tree, exp.Values):
        kinds.insert(0, "select")
    is_known = type(tree) in _KINDS or isinstance(tree, exp.SetOperation | exp.Subquery | exp.Values)
    if not is_known or not kinds or any(_is_opaque(node, dialect) for node in nodes):
        raise CannotEvaluate("the SQL holds a statement that the parser does not know")
    return Statement(
        start=tokens[0].start,
        end=tokens[-1].end + 1,
        kinds=tuple(kinds),
        tables=tuple(dict.fromkeys(table for node in nodes if (table := _table(node, dialect)))),
        unbounded=tuple(dict.fromkeys(kind for node in nodes for kind in _unbounded(node))),
        why_not_read_only=read_only.why_not(kinds, nodes, tokens, dialect),
    )


def _is_opaque(node: exp.Expr, dialect: str) -> bool:
    if isinstance(node, exp.Identifier):
        return dialect in lexing.TSQL_FAMILY and not node.quoted and node.name.lower() in _TSQL_STATEMENTS
    if isinstance(node, exp.Create):
        return node.kind not in _CREATABLE
    return isinstance(node, exp.Command) or (isinstance(node, exp.Select) and not node.expressions)


def _kinds(node: exp.Expr) -> Iterator[str]:
    if kind := _KINDS.get(type(node)):
        yield kind
    if isinstance(node, exp.When) and _merge_action(node) == "delete":
        yield "delete"
    if isinstance(node, exp.OnConflict) and node.expressions:
        yield "update"
    if isinstance(node, exp.Insert) and node.text("alternative").upper() == "REPLACE":
        yield "replace"


def _merge_action(when: exp.When) -> str:
    then = when.args["then"]
    return _KINDS.get(type(then)) or str(then.name).lower()


def _unbounded(node: exp.Expr) -> Iterator[str]:
    if isinstance(node, exp.When):
        # MERGE's ON chooses the rows, except in WHEN NOT MATCHED BY SOURCE.
        if node.args.get("source") and not node.args.get("condition") and _merge_action(node) in ("update", "delete"):
            yield _merge_action(node)
    elif isinstance(node, exp.Update | exp.Delete) and not (
        node.args.get("where") or isinstance(node.parent, exp.When)
    ):
        yield _KINDS[type(node)]


def _table(node: exp.Expr, dialect: str) -> tuple[str, ...]:
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier | exp.Dot):
        parts = list(node.parts)
    elif isinstance(node, exp.In) and (field := node.args.get("field")):  # SQLite's `x IN table`
        parts = list(field.find_all(exp.Identifier, exp.Literal))[::-1]
    elif isinstance(node, exp.Show) and isinstance(target := node.args.get("target"), exp.Identifier):
        parts = [target]
    else:
        return ()
    names = tuple(_name(part, dialect) for part in parts)
    return () if len(names) == 1 and _is_common_table(node, names[0], dialect) else names


def _name(part: exp.Expr, dialect: str) -> str:
    is_exact = dialect == "postgres" and part.args.get("quoted")
    # PostgreSQL and SQLite fold only ASCII letters.
    return part.name if is_exact else part.name.encode().lower().decode()


def _is_common_table(table: exp.Expr, name: str, dialect: str) -> bool:
    """Whether the name surely means a WITH query. In `WITH t AS (SELECT * FROM t) DELETE FROM t`, neither use does."""
    if not isinstance(table.parent, exp.From | exp.Join) or dialect in lexing.TSQL_FAMILY:
        return False
    # Where case can matter, as in MySQL, `WITH Users AS (…)` does not stand in for `users`.
    folds = dialect in ("postgres", "sqlite")
    inner = table
    while outer := inner.parent:
        if isinstance(outer, exp.With):
            visible = outer.expressions[: (inner.index or 0) + bool(outer.args.get("recursive"))]
        else:
            clause = outer.args.get("with_")
            visible = clause.expressions if clause and clause is not inner else []
        for alias in (each.args["alias"].this for each in visible):
            if _name(alias, dialect) == name and (folds or alias.args == table.this.args):
                return True
        inner = outer
    return False
