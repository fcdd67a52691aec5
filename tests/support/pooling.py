"""Sends this process's own connections, and so those of the server in it, through PgBouncer."""

from contextlib import closing, contextmanager

import psycopg
from django.conf import settings
from django.db import connection

from secondkey import startup
from tests.support import services

_END_OTHER_SESSIONS = """
    SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
"""


@contextmanager
def through_pgbouncer(postgres, **pooler_settings):
    pooler = services.PgBouncer(postgres, **pooler_settings)
    try:
        _connect_to(pooler.port)
        with closing(psycopg.connect(postgres.url(), autocommit=True)) as direct:
            direct.execute(_END_OTHER_SESSIONS)  # request threads keep theirs
        connection.ensure_connection()
        assert connection.session.is_pooled
        yield pooler
    finally:
        _connect_to(settings.TEST_POSTGRES_PORT)
        pooler.remove()


def _connect_to(port):
    connection.settings_dict["PORT"] = port  # all threads share this dictionary
    startup.release_connections()
