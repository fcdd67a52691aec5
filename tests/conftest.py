"""Fixtures for the whole suite.

The suite runs once for each TEST_DATABASE. The PostgreSQL pass takes the tests that use `db`, less those
marked `once`. Tests marked `postgresql` belong to that pass alone.
"""

import asyncio
import gc
import re
import threading
from datetime import timedelta
from pathlib import Path

import pytest
import uvicorn
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from playwright.sync_api import expect, sync_playwright

from approvals.transaction import rewinds
from core import clock as real_clock
from core import django_internals
from secondkey import startup
from secondkey.api.direct import with_direct_routes
from secondkey.server.application import Application
from tests.support import scheduling, services, store
from tests.support.api import CountingTool
from tests.support.installation import Installation
from tests.support.ports import eventually
from tests.support.workspace import Tenant
from workspaces.models import User

# Fixtures that start a service, a browser or a process of their own.
SLOW_FIXTURES = {"postgres", "redis", "browser", "installation", "elsewhere", "programs", "release", "record"}
# A test with such a name gets every core, as does the whole PostgreSQL pass.
A_RACE = re.compile("rac(e|ing)|at_once|together|parallel|thread|twin")
# Pages here live for a second or two, which is too short for optimising compilers and more processes to pay.
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--in-process-gpu", "--js-flags=--no-opt --no-maglev"]

expect.set_options(timeout=60_000)  # as in `eventually`, the limit only stops a test that would hang


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="leave out tests that are slow or need another program")


def pytest_configure(config):
    django_internals.keep_connections_in_thread_locals()  # as the server does
    scheduling.run_as_batch()
    config.addinivalue_line("markers", "postgresql: needs real concurrency, so it runs in the PostgreSQL pass")
    config.addinivalue_line("markers", "once: slow and the same on either database, so it runs in the SQLite pass")


def pytest_collection_modifyitems(config, items):
    def belongs(item):
        if config.getoption("fast") and (SLOW_FIXTURES & {*item.fixturenames} or item.get_closest_marker("once")):
            return False
        if item.get_closest_marker("postgresql"):
            return settings.TEST_DATABASE == "postgresql"
        return settings.TEST_DATABASE == "sqlite" or ("db" in item.fixturenames and not item.get_closest_marker("once"))

    items[:] = filter(belongs, items)
    # Slow files first, so that the workers end together.
    slow = {item.path for item in items if SLOW_FIXTURES & {*item.fixturenames}}
    items.sort(key=lambda item: (item.path not in slow, item.path))


def pytest_collection_finish():
    gc.freeze()  # the modules that the tests import would otherwise slow every full collection


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if settings.TEST_DATABASE == "sqlite":
        scheduling.use_cores(only_one=not (SLOW_FIXTURES & {*item.fixturenames} or A_RACE.search(item.nodeid)))


@pytest.fixture(scope="session")
def postgres():
    server = services.Postgres(settings.TEST_POSTGRES_PORT)
    yield server
    server.remove()


@pytest.fixture
def pgbouncer(postgres):
    """At its harshest: the smallest pool that works, and nothing in a session outlives a transaction."""
    pooler = services.PgBouncer(postgres, default_pool_size=2, server_reset_query_always=1)
    yield pooler
    pooler.remove()


@pytest.fixture
def redis():
    server = services.Redis()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def django_db_setup(request, django_db_blocker):
    if settings.TEST_DATABASE == "postgresql":
        postgres = request.getfixturevalue("postgres")
        store.load_schema(postgres, postgres.url())
    else:
        store.copy_schema(Path(settings.DATABASES["default"]["NAME"]))
    with django_db_blocker.unblock():
        startup.prepare(migrate=True)
        rewinds.accept(voided=False)
        yield store.snapshot()
        startup.release_connections()


@pytest.fixture
def db(request, django_db_setup, saved_acme):
    """An empty database, with no transaction around the test.

    For a test that uses `acme`, it is the file's copy of that where there is one, and this gives the workspace.
    """
    if saved_acme and "acme" in request.fixturenames:
        return saved_acme[0]()
    django_db_setup()
    return None


@pytest.fixture(scope="session")
def application(django_db_setup):
    """The real server, in a thread. Its sweeps are stopped: a test that wants a pass runs one.

    It serves nothing in child processes, which would not see a test's clock or patches.
    """
    app = Application(with_direct_routes(get_wsgi_application()), sweep=False, use_children=False)
    config = uvicorn.Config(app, port=settings.TEST_SERVER_PORT, log_config=None, ws="none", timeout_keep_alive=600)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    eventually(lambda: server.started)
    yield app
    app.hub.drain()
    server.should_exit = True
    thread.join()


@pytest.fixture
def server_url(application, db):
    yield settings.PUBLIC_URL
    application.hub.wake()


@pytest.fixture(scope="module")
def saved_acme():
    return []


@pytest.fixture
def acme_keys():
    """A folder or a file can override this, to start from another workspace file."""
    return {}


@pytest.fixture
def acme(db, server_url, acme_keys, saved_acme):
    """A workspace where every call needs one review. See `tests.support.workspace` for who is in it.

    Applying it takes longer than most tests, so a file's first test does that, and the others get a copy.
    """
    if db:
        return db
    if User.objects.exists():  # restoring would wipe what an earlier fixture made
        return Tenant(server_url, "acme", **acme_keys)
    if not saved_acme:
        saved_acme.append(store.snapshot_with(Tenant(server_url, "acme", **acme_keys)))
    return saved_acme[0]()


@pytest.fixture
def globex(server_url):
    """Another workspace, with other people."""
    members = [{"email": "gil@example.com", "roles": ["viewer", "reviewer", "auditor", "admin"]}]
    return Tenant(server_url, "globex", members=members)


@pytest.fixture
def tool():
    return CountingTool()


class Clock:
    """The server's clock. It goes on ticking, and a test can jump it forward."""

    def __init__(self):
        self._real, self._ahead = real_clock.now, timedelta()

    def now(self):
        return self._real() + self._ahead

    def advance(self, seconds):
        self._ahead += timedelta(seconds=seconds)

    def stop(self):
        """From now on it moves only by `advance`."""
        instant = self._real()
        self._real = lambda: instant


@pytest.fixture
def clock(monkeypatch):
    movable = Clock()
    monkeypatch.setattr(real_clock, "now", movable.now)
    return movable


@pytest.fixture
def installation(tmp_path):
    """A fresh embedded installation, with nothing started."""
    made = Installation(tmp_path)
    yield made
    made.close()


@pytest.fixture
def migrated(tmp_path):
    """Spares the embedded installation in `tmp_path` its first migration."""
    store.copy_schema(tmp_path / "data/secondkey.sqlite3")


@pytest.fixture
def migrated_postgres(postgres):
    """The URL of a new PostgreSQL database that is migrated already."""
    return store.load_schema(postgres, postgres.new_database())


@pytest.fixture(scope="session")
def chromium():
    """The worker's one browser, and its event loop. Tests ask for `browser`."""
    # The headless shell is the same engine without the browser's own interface, and takes half the time.
    path = services.program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        loop = asyncio.get_running_loop()
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS), loop
        asyncio._set_running_loop(loop)


@pytest.fixture(scope="module")
def browser(chromium):
    """Playwright leaves its loop marked as running, which would get in the way of other modules' `asyncio.run`."""
    launched, loop = chromium
    asyncio._set_running_loop(loop)
    yield launched
    asyncio._set_running_loop(None)


@pytest.fixture
def new_page(browser):
    """Opens a page with cookies of its own. It takes Playwright's context options, such as `viewport`."""
    contexts = []

    def open_page(**options):
        contexts.append(browser.new_context(**options))
        return contexts[-1].new_page()

    yield open_page
    for context in contexts:
        context.close()
