"""Whether a statement only reads. Its kinds, its syntax and its functions must each be on a list."""

from itertools import pairwise

from sqlglot import Token, TokenType, exp

from workspaces.policy.sql import functions, lexing

_READING_KINDS = {"select", "show", "describe"}
_READING_SYNTAX = (
    *(exp.Select, exp.SetOperation, exp.Subquery, exp.Values, exp.With, exp.CTE, exp.Show, exp.Describe),
    *(exp.From, exp.Join, exp.Lateral, exp.Where, exp.Group, exp.Having, exp.Qualify, exp.Order, exp.Ordered),
    *(exp.Limit, exp.LimitOptions, exp.Offset, exp.Fetch, exp.Distinct, exp.Rollup, exp.Cube, exp.GroupingSets),
    *(exp.Window, exp.WindowSpec, exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls, exp.TableSample),
    *(exp.Table, exp.TableAlias, exp.Column, exp.ColumnDef, exp.Identifier, exp.Alias, exp.Star, exp.Var, exp.Tuple),
    *(exp.Literal, exp.Null, exp.Boolean, exp.National, exp.HexString, exp.BitString, exp.ByteString, exp.RawString),
    *(exp.Heredoc, exp.Interval, exp.IntervalSpan, exp.DataType, exp.DataTypeParam, exp.AtTimeZone),
    *(exp.Placeholder, exp.Parameter, exp.SessionParameter, exp.Bracket, exp.Slice, exp.JSONPath, exp.JSONPathPart),
    *(exp.JSONKeyValue, exp.Binary, exp.Unary, exp.Predicate, exp.Func),
)
# `@a := 1`, `OPERATOR(mine.+)`, `mine.lower(a)`, PostgreSQL's `(1).pg_sleep`, and `NEXT VALUE FOR`.
_EXCEPT = (exp.PropertyEQ, exp.Operator, exp.Dot, exp.NextValueFor)
_UNKNOWN_FUNCTION = "calls a function that is not known to be harmless"


def why_not(kinds: list[str], nodes: list[exp.Expr], tokens: list[Token], dialect: str) -> str | None:
    if other := next((kind for kind in kinds if kind not in _READING_KINDS), None):
        return f"runs {other.upper()}"
    if any(isinstance(node, exp.Lock) for node in nodes):
        return "locks rows"
    if _calls_unknown_function(nodes, tokens, dialect):
        return _UNKNOWN_FUNCTION
    if any(_names_a_file(node) for node in nodes):
        return "may read a file or another server"
    if any(not isinstance(node, _READING_SYNTAX) or isinstance(node, _EXCEPT) for node in nodes):
        return "uses syntax that is not known to be harmless"
    return None


def _calls_unknown_function(nodes: list[exp.Expr], tokens: list[Token], dialect: str) -> bool:
    """Goes by the names as written, since the tree gives one class to the like-named functions of every dialect."""
    harmless = functions.harmless(dialect)
    aliases = {node.this.meta.get("start") for node in nodes if isinstance(node, exp.TableAlias) and node.this}
    for n, (token, following) in enumerate(pairwise(tokens)):
        if following.token_type != TokenType.L_PAREN or token.start in aliases:
            continue
        is_quoted = token.token_type in (TokenType.IDENTIFIER, TokenType.STRING)
        if is_quoted or (n and tokens[n - 1].token_type == TokenType.DOT) or not token.text.isascii():
            return True
        word = token.text.lower().split()[-1]
        if any(map(str.isalnum, word)) and word not in harmless and word not in functions.KEYWORDS_AND_TYPES:
            return True
    if any(isinstance(node, exp.Anonymous) and node.name.lower() not in harmless for node in nodes):
        return True
    columns = [node for node in nodes if isinstance(node, exp.Column)]
    if any(column.table and column.name.lower() == "nextval" for column in columns):  # Oracle's sequences
        return True
    return dialect in lexing.POSTGRES_FAMILY and _calls_as_column(nodes, columns)


def _calls_as_column(nodes: list[exp.Expr], columns: list[exp.Column]) -> bool:
    """In PostgreSQL, `SELECT n.pg_sleep FROM unnest(ARRAY[9]) n` calls pg_sleep(n)."""
    known: dict[str, set[str]] = {}
    for node in nodes:
        is_function = isinstance(node, exp.Table | exp.Lateral) and isinstance(node.this, exp.Func)
        if is_function or isinstance(node, exp.Unnest):
            if not (alias := node.args.get("alias")):
                # Its alias is then the function's own name.
                known.update(dict.fromkeys(functions.harmless("postgres"), frozenset()))  # type: ignore[arg-type]
                continue
            offset = node.args.get("offset")
            declared = [*alias.columns, *([offset] if isinstance(offset, exp.Identifier) else [])]
            names = {"*", "key", "value", "ordinality", *(each.name.lower() for each in declared)}
            known[alias.name.lower()] = known.get(alias.name.lower(), names) & names
    return any(each.table.lower() in known and each.name.lower() not in known[each.table.lower()] for each in columns)


def _names_a_file(node: exp.Expr) -> bool:
    """DuckDB's `FROM 'a.csv'`, Spark's `FROM csv.`/a``, Snowflake's `FROM @stage` and Oracle's `FROM t@server`."""
    if not isinstance(node, exp.Table) or isinstance(node.this, exp.Func):
        return False
    if not isinstance(node.this, exp.Identifier):
        return True
    return any(mark in node.name for mark in "./\\:@") or node.name.lower() in ("csv", "tsv", "json", "parquet", "gz")
