"""The real settings, pointed at a scratch folder and at the database that TEST_DATABASE names."""

import atexit
import os
import shutil
import sys
import tempfile

from tests.support.ports import NO_CHAT_SERVICES, free_port

for name in [name for name in os.environ if name.startswith("SECONDKEY_")]:
    del os.environ[name]

# Without cached bytecode, compiling would be most of the cost of each process that the tests start.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

TEST_DATABASE = os.environ.get("TEST_DATABASE", "sqlite")
assert TEST_DATABASE in ("sqlite", "postgresql"), "TEST_DATABASE is sqlite or postgresql"
TEST_POSTGRES_PORT, TEST_SERVER_PORT = free_port(), free_port()

os.environ["SECONDKEY_DATA_DIR"] = tempfile.mkdtemp(prefix="secondkey-test-")
atexit.register(shutil.rmtree, os.environ["SECONDKEY_DATA_DIR"], ignore_errors=True)
os.environ["SECONDKEY_PUBLIC_URL"] = f"http://127.0.0.1:{TEST_SERVER_PORT}"
os.environ.update(NO_CHAT_SERVICES)
os.environ["SECONDKEY_THREADS"] = "16"
if TEST_DATABASE == "postgresql":
    os.environ["SECONDKEY_DATABASE_URL"] = f"postgresql://secondkey@127.0.0.1:{TEST_POSTGRES_PORT}/postgres"
# Playwright's synchronous API keeps an event loop running in the test's own thread.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"

from secondkey.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
