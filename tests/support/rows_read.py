"""How much of the database a function reads, which unlike its time is the same on every run."""

from django.db import connection

_TUPLES = """
    SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)
"""
# SQLite takes about this many steps of its virtual machine to look at one row.
_STEPS = 5


def rows_read(work):
    """On this thread's connection. On PostgreSQL, what other connections read meanwhile can add to it."""
    connection.ensure_connection()
    if connection.vendor == "postgresql":
        before = _tuples()
        work()
        return _tuples() - before
    ticks = []
    connection.connection.set_progress_handler(lambda: ticks.append(1), _STEPS)
    try:
        work()
    finally:
        connection.connection.set_progress_handler(None, 0)
    return len(ticks)


def analyse():
    """Give PostgreSQL's planner statistics of the tables as they are now."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")


def vacuum():
    """Remove the index entries of earlier tests' rows, which the first scan to meet them would count as read."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM (INDEX_CLEANUP ON) approvals_approvalrequest, runs_run")


def _tuples():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_stat_force_next_flush()")
        return int(cursor.execute(_TUPLES).fetchone()[0])
