"""Looks into a separate installation's database, as reading through the API would apply deadlines itself."""

import re
import sqlite3
import subprocess
import uuid
from contextlib import closing

import psycopg

from tests.support.ports import eventually
from tests.support.services import postgres_folder


def rows(installation, query):
    if url := installation.environ.get("SECONDKEY_DATABASE_URL"):
        connection = psycopg.connect(url)
    else:
        connection = sqlite3.connect(installation.folder / "data/secondkey.sqlite3", timeout=20)
    with closing(connection):
        return connection.execute(query).fetchall()


def schema(installation):
    """Every column, constraint, index and trigger. The order of a table's columns is left out."""
    if url := installation.environ.get("SECONDKEY_DATABASE_URL"):
        dump = subprocess.check_output([postgres_folder() / "pg_dump", "--schema-only", url], text=True)
        dump = re.sub(r"^(--|\\).*", "", dump, flags=re.MULTILINE)
        statements = [each.strip() for each in dump.split(";\n")]
    else:
        statements = [sql for (sql,) in rows(installation, "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")]
    tables = [each.partition("(") for each in statements if each.startswith("CREATE TABLE")]
    return {each for each in statements if not each.startswith("CREATE TABLE")} | {
        head + piece.strip() for head, _, body in tables for piece in body.removesuffix(")").split(",")
    }


def status(installation, request):
    stored = rows(installation, "SELECT id, status FROM approvals_approvalrequest")
    return {str(uuid.UUID(str(id))): status for id, status in stored}[request["id"]]


def start_waiting(installation, threads, unused_api, request):
    """Returns once the server has the wait in hand, which a token's first use shows from outside."""
    query = "SELECT id FROM workspaces_token WHERE last_used_at IS NOT NULL"
    before = len(rows(installation, query))
    waiting = threads.submit(unused_api.read, request, wait=60)
    eventually(lambda: len(rows(installation, query)) > before)
    return waiting
