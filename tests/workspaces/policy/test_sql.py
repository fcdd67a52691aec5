"""What `sql` makes of a text, and whether real databases agree."""

import logging
import sqlite3
from collections import Counter
from random import Random

import pytest
from django.db import DatabaseError, connection, transaction
from sqlglot.dialects import DIALECT_MODULE_NAMES

from workspaces.policy import sql
from workspaces.policy.errors import CannotEvaluate
from workspaces.policy.sql import functions, statements

SCHEMA = "create table t (a int primary key, b text); create table u (a int); insert into t values (1, 'x'), (2, 'y')"
READS = {
    "both": [
        "select * from t",
        "SELECT count(*), max(a) FROM t WHERE b LIKE 'x%' AND a IN (1, 2) GROUP BY b HAVING count(*) > 0 LIMIT 5;",
        "select 1; select 'a;delete from t' as \"delete\" -- ; delete from t\r\n",
        "select /* ' */ 'it''s', 1e3, 1.5, -a from t order by a desc",
        "with recursive n(i) as (select 1 union all select i + 1 from n where i < 3) select * from n",
        "select t.a, case when u.a is null then 0 else 1 end from t left join u on (t.a = u.a)",
        "select row_number() over (partition by b order by a rows between 1 preceding and current row) from t",
        "select count(distinct a) filter (where a between 1 and 2), cast(1 as varchar(9)) from t",
        "select a from t where not exists (select 1 from u) except select a from (select a from u) as v",
        "select coalesce(lower(b), '') || 'x', current_date, current_timestamp from t join u using (a)",
        "values (1, 2)",
    ],
    "postgres": [
        "select distinct on (b) a::text, now() - interval '1 day', extract(year from now()) from t where b ilike 'x'",
        "select $$'; delete from t; --$$, $x$ $$ $x$, E'a\\n', date_trunc('day', now() at time zone 'utc')",
        "select e.key, '{}'::jsonb ->> 'a', (array[1])[1], 1 = any(array[1]) from jsonb_each('{\"a\": 1}') e",
        "select g.i, string_agg(b, ',' order by a) from t, generate_series(1, 2) as g(i) group by 1 offset 0",
        "(select 1) union (select percentile_cont(0.5) within group (order by a) from t)",
    ],
    "sqlite": ["select [a], `b`, 'a\\', strftime('%Y', 'now'), json_extract('{}', '$.a'), x'00' from t where a in u"],
}
# The database refuses each of these in a read-only transaction.
WRITES = {
    "both": [
        *("delete from t", "update t set b = 'z' where a = 1", "insert into u select a from t", "drop table u"),
        *("create table v as select 1", "alter table t add column c int", "create index i on t (b)"),
        *("select 1; delete from t", "select 'a\\'; delete from t; --'", "with c as (select 1) delete from t"),
        *("select 1 /*/ ' */; delete from t --'", "select 1 -- \n; delete from t"),
    ],
    "postgres": [
        *("with d as (delete from t returning *) select * from d", "select * into v from t", "truncate t"),
        *("select * from t for update", "select * from (select * from t for share) s", "select nextval('s')"),
        *("select pg_catalog.nextval('s')", "select \"nextval\"('s')", "select ('s'::regclass).nextval"),
        *("select n.nextval from unnest(array['s'::regclass]) n", "select * from nextval('s')", "select wipe()"),
        *("select n.wipe_one from generate_series(1, 1) n", "select unnest.wipe_one from unnest(array[1])"),
        *("select 1 order by (setval('s', 1))", "explain analyze delete from t", "do $$ begin delete from t; end $$"),
        *("select 1 --\r; delete from t", "select 1 /* /* */ ' */; delete from t --'", 'select U&"wip\\0065"()'),
        *("select E'\\''; delete from t --'", "select 1 as a$$; delete from t; select 1 as b$$", "select nvl(1, 2)"),
        "merge into t using u on t.a = u.a when matched then delete",
    ],
    "sqlite": [
        *("replace into t values (1, 'z')", "pragma user_version = 3", "select 1 /* /* */; delete from t --*/"),
        *("select 1 as [']; delete from t --']", "select 1 --\r'\n; delete from t --'"),
    ],
}
FUNCTIONS = """create sequence s;
    create function wipe() returns int language sql as 'delete from t returning 1';
    create function wipe_one(int) returns int language sql as 'delete from t returning 1';
    create function nvl(int, int) returns int language sql as 'delete from t returning 1'"""

# What can open, close or escape a string, a name or a comment.
NOISE = [
    *("'", "'", "''", '"', "`", "[", "]", "$$", "$a$", "\\", "--", "/*", "*/", "#", "\n", "\r", " ", " ", "e", "a"),
    *(",", ",", "1", "(", ")", " as ", "'a'", "\f", "\xa0", "x", "$", ":", "@", "{", "}", "u&", "-", "/", "*"),
]
ENCLOSURES = [
    *((",'", "'"), (",e'", "'"), (' as "', '"'), (" as [", "]"), (" as `", "`"), (",$$", "$$"), (",$a$", "$a$")),
    *(("/*", "*/"), ("--", "\n"), ("", "--")),
]


def disguised_deletes(count):
    """Each has a DELETE in a string, a name or a comment, which the noise around it may have ended."""
    random = Random(1)
    for _ in range(count):
        opening, closing = random.choice(ENCLOSURES)
        before, inside, after = ("".join(random.choices(NOISE, k=random.randint(0, most))) for most in (1, 3, 2))
        yield f"select 1{before}{opening}{inside};delete from t;{random.choice(['', '--'])}{after}{closing}"


def read(text, dialect="postgres"):
    """In this process, as hundreds of trips to the sandbox would add nothing."""
    try:
        return sql.Script(tuple(statements.read(text, dialect)))
    except CannotEvaluate:
        return None


def is_read_only(text, dialect):
    return bool((script := read(text, dialect)) and script.read_only)


def assert_agrees(dialect, run_read_only):
    for cases, expected in ((READS, (True, "ran")), (WRITES, (False, "refused"))):
        for text in cases["both"] + cases[dialect]:
            assert (is_read_only(text, dialect), run_read_only(text)) == expected, text
    outcomes = {text: (is_read_only(text, dialect), run_read_only(text)) for text in disguised_deletes(1000)}
    assert [text for text, outcome in outcomes.items() if outcome == (True, "refused")] == []
    counts = Counter(outcomes.values())
    assert min(counts[True, "ran"], counts[False, "refused"]) > 10


@pytest.mark.once
def test_sqlite_agrees():
    database = sqlite3.connect(":memory:")
    database.executescript(f"{SCHEMA}; pragma query_only = on")

    def run_read_only(text):
        try:
            database.executescript(text)
        except sqlite3.OperationalError as error:
            return "refused" if "readonly" in str(error) else "invalid"
        return "ran"

    assert_agrees("sqlite", run_read_only)
    database.close()


@pytest.mark.postgresql
def test_postgresql_agrees(db):
    def run_read_only(text):
        try:
            with transaction.atomic(), connection.cursor() as cursor:
                cursor.execute("set local transaction_read_only = on")
                with connection.wrap_database_errors:
                    connection.connection.execute(text, prepare=False)
                transaction.set_rollback(True)
        except DatabaseError as error:
            return "refused" if "read-only transaction" in str(error) else "invalid"
        return "ran"

    with transaction.atomic(), connection.cursor() as cursor:
        connection.connection.execute(f"{SCHEMA}; {FUNCTIONS}", prepare=False)
        assert_agrees("postgres", run_read_only)
        cursor.execute("select distinct proname from pg_proc where provolatile = 'v'")
        volatile = {name for (name,) in cursor.fetchall()} & functions.harmless("postgres")
        transaction.set_rollback(True)
    assert {name for name in volatile if not name.endswith("_size")} == {"random", "gen_random_uuid", "clock_timestamp"}


@pytest.mark.once
@pytest.mark.parametrize(
    ("dialect", "texts"),
    [
        ("postgres", ["select pg_sleep(9)", "select pg_advisory_lock(1)", "select pg_read_file('a')", "lock t"]),
        ("postgres", ["select set_config('a', 'b', false)", "set role x", "copy t to program 'a'", "commit"]),
        ("postgres", ["select mine.lower(b) from t", "select 1 operator(mine.+) 2", "select filter(1)", "vacuum"]),
        ("mysql", ["select sleep(9)", "select get_lock('a', 1)", "select load_file('a')", "select @a := 1"]),
        ("mysql", ["select 1 into outfile 'a'", "select 1 into @a", "select a from t lock in share mode"]),
        ("mysql", ["select 1 /*! into outfile 'a' */", "select 1 /*M! , sleep(9) */", "select 1--sleep(9)"]),
        ("mysql", ["select 1.0into outfile 'a'", "explain analyze delete from t", "select /*+ SET_VAR(a=1) */ 1"]),
        ("sqlite", ["select load_extension('a')", "attach 'a' as b", "select :abs(');delete from t;--')"]),
        ("sqlite", ["select 1 {# ; delete from t; #}", "select writefile('a', 'b')", "select 1 as [a]]]"]),
        ("tsql", ["select 1 delete from t", "select 1 shutdown", "select a from t with (updlock)", "exec p"]),
        ("tsql", ["select next value for s"]),
        ("oracle", ["select s.nextval from dual", "select q'[']' from dual"]),
        ("duckdb", ["select * from 'https://a.example/a.csv'", "select * from read_csv('a')"]),
    ],
)
def test_what_has_an_effect_outside_the_tables_or_hides_one_is_not_read_only(dialect, texts):
    assert [text for text in texts if is_read_only(text, dialect)] == []


@pytest.mark.once
def test_every_dialect_of_the_parser_is_offered_and_reads():
    assert set(sql.DIALECTS) == set(DIALECT_MODULE_NAMES)
    for dialect in ("mysql", "tsql", "bigquery", "snowflake", "duckdb", "oracle", "clickhouse"):
        assert is_read_only("select count(*), lower(b) from s.t where b = 'x' group by b", dialect), dialect
    assert is_read_only('show tables; describe `t`; select ifnull(a, "x") from t limit 1, 2 # c', "mysql")


@pytest.mark.once
@pytest.mark.parametrize(
    ("text", "kinds", "tables", "unbounded"),
    [
        ('select 1; DROP TABLE A, "B"', "select drop", "a B", False),
        ("with d as (delete from t returning *) select * from d", "select delete", "t", True),
        ("update t set a = (select a from u where a = 1)", "update select", "t u", True),
        ("delete from HR.staff where a = 1", "delete", "staff hr.staff", False),
        ("with t as (select * from t) select * from t", "select select", "t", False),
        ("with t as (select 1) delete from t where true", "delete select", "t", False),
        ("select * from (with u as (select 1) select * from u) a, u", "select select select", "u", False),
        ("with recursive n as (select * from n) select * from n", "select select", "", False),
        ("insert into t (a) values (1) on conflict (a) do update set b = 1", "insert update", "t", False),
        ("merge into t using u on true when matched then update set a = 1", "merge update", "t u", False),
        ("merge into t using u on true when not matched by source then delete", "merge delete", "t u", True),
        ("truncate t; grant select on u to x", "truncate grant", "t u", False),
        ("select * into v from t", "select create", "v t", False),
    ],
)
def test_kinds_tables_and_missing_wheres_include_nested_statements(text, kinds, tables, unbounded):
    script = read(text)
    assert (script.statements, set(script.tables), script.unbounded) == (kinds.split(), set(tables.split()), unbounded)


@pytest.mark.once
def test_sqlites_table_after_in_is_a_table():
    assert read("select 1 where 1 in main.Secrets", "sqlite").qualified_tables == ["main.secrets"]


@pytest.mark.once
def test_what_is_not_understood_is_neither_quoted_nor_logged(caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(logging.getLogger("sqlglot"), "disabled", False)  # as configuring logging again does
    texts = ["alter role a password 'hunter2'", "select 'hunter2", "select hunter2 from from", "hunter2", "", "-- a"]
    texts += ["create function f() returns int as 'hunter2' language sql", "select " + "(" * 5000, "select"]
    for text in [*texts, "select " + "not " * 5000 + "a", "select " + "1," * 10_001 + "1"]:
        with pytest.raises(CannotEvaluate) as refusal:
            statements.read(text, "postgres")
        assert "hunter2" not in str(refusal.value)
    assert not caplog.records
