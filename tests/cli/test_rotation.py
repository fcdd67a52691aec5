"""Key rotation, with real processes."""

import base64
import errno
import itertools
import os
import re
import shutil
import threading
from contextlib import contextmanager

import pytest
from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP

from approvals.models import ContentBlob
from audit.events import COMMAND_LINE
from core import keys
from core.errors import SetupError
from secondkey import startup
from secondkey.accounts.totp import MfaAdapter
from secondkey.models import KeyRecord
from secondkey.operations import rotation
from tests.support.api import CountingTool
from tests.support.installation import Installation
from tests.support.passkeys import Signer
from tests.support.ports import eventually

ENCRYPTION = keys.Kind.ENCRYPTION
# `secondkey keys rotate`, which stops for good in the middle of its second batch, before that commits.
STALLING = """
import itertools, pathlib, sys, time, django
django.setup()
from approvals.models import ContentBlob
from secondkey import cli
from secondkey.operations import rotation
rotation.BATCH_ROWS, calls, real = 20, itertools.count(), ContentBlob.reencrypt
def reencrypt(blob):
    real(blob)
    if next(calls) == 30:
        pathlib.Path("halfway").touch()
        time.sleep(600)
ContentBlob.reencrypt = reencrypt
sys.exit(cli.main(["keys", "rotate"]))
"""


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.postgresql)])
def site(request, tmp_path):
    variables = {}
    if request.param == "postgresql":
        direct = request.getfixturevalue("migrated_postgres")
        variables["SECONDKEY_DATABASE_URL"] = request.getfixturevalue("pgbouncer").url_for(direct)
    else:
        request.getfixturevalue("migrated")
    made = Installation(tmp_path, **variables)
    yield made
    made.close()


def rows_by_key(site):
    return {
        state: int(rows) for state, rows in re.findall(r"(current|old), (\d+) rows", site.run("keys", "list").stdout)
    }


def test_a_rotation_killed_halfway_is_finished_under_load_and_the_old_key_can_go(site):
    [agent] = site.set_up(default="allow")
    server, tool = site.serve(), CountingTool()
    run, stop = agent.open_run(), threading.Event()
    done = [agent.execute(agent.submit(run, arguments={"n": n}), tool) for n in range(30)]

    def load():
        while not stop.wait(0.05) and len(done) < 1000:
            done.append(agent.execute(agent.submit(run, arguments={"n": len(done)}), tool))

    thread = threading.Thread(target=load)
    thread.start()
    try:
        rotating = site.start("python", "-c", STALLING, DJANGO_SETTINGS_MODULE="secondkey.settings")
        eventually((site.folder / "halfway").exists)
        site.kill(rotating)
        assert min(rows_by_key(site).values()) >= 20
        assert "keys reencrypt" in site.run("keys", "retire", "--now", check=False).stderr
        site.run("keys", "reencrypt")
    finally:
        stop.set()
        thread.join()
    site.run("keys", "retire", "--now")
    site.kill(server)
    assert (site.folder / "data" / "encryption.retired").stat().st_mode & 0o777 == 0o600

    site.serve()
    assert list(rows_by_key(site)) == ["current"]
    assert [agent.read(each).result for each in done] == [{"execution": n + 1} for n in range(len(done))]


@pytest.fixture
def new_key(db, monkeypatch):
    """Puts a new key first in the variable, as an operator would."""
    records, old = list(KeyRecord.objects.all()), ENCRYPTION.file.read_text().strip()

    def add(*, keep_old=True):
        monkeypatch.setenv(ENCRYPTION.value, f"{new},{old}" if keep_old else new)
        keys.forget()
        startup.ensure_keys()

    new = base64.b64encode(os.urandom(32)).decode()
    yield add
    monkeypatch.undo()
    keys.forget()
    KeyRecord.objects.all().delete()
    KeyRecord.objects.bulk_create(records)


def test_channel_secrets_and_authenticators_move_too_and_retiring_waits_for_stragglers(acme, new_key, clock):
    hook = {"name": "siem", "kind": "webhook", "url": "https://example.com/", "secret_env": "HOOK"}
    secret = "whsec_" + base64.b64encode(b"s" * 32).decode()
    acme.apply(environ={"HOOK": secret}, channels=[hook])
    user, request = acme.member("bo").user, acme.agent.ask()
    TOTP.activate(user, "JBSWY3DPEHPK3PXP")
    codes = RecoveryCodes.activate(user).get_unused_codes()
    Signer(acme, "cy")  # a passkey holds no secret, so there is nothing to move

    new_key()
    assert sum(moved for moved, _ in rotation.reencrypt()) == 4
    assert sum(moved for moved, _ in rotation.reencrypt()) == 0
    with pytest.raises(SetupError, match="may still be writing"):
        rotation.retire(by=COMMAND_LINE)
    clock.advance(rotation.GRACE.total_seconds())
    rotation.retire(by=COMMAND_LINE)
    new_key(keep_old=False)

    assert acme.workspace.channels.get().secrets == {"secret": secret}
    assert MfaAdapter().decrypt(Authenticator.objects.get(type="totp").data["secret"]) == "JBSWY3DPEHPK3PXP"
    assert Authenticator.objects.get(type="recovery_codes").wrap().get_unused_codes() == codes
    assert acme.bo.read(request).preview["arguments"] == {"amount": 120}
    assert "key.retired" in acme.event_names()


def test_a_damaged_blob_is_named_and_does_not_stop_the_rest(acme, new_key):
    acme.agent.ask()
    acme.agent.ask()
    damaged = ContentBlob.objects.order_by("pk").first()
    ContentBlob.objects.filter(pk=damaged.pk).update(key_id="lost", ciphertext=b"x" * 40)
    new_key()
    assert list(rotation.reencrypt())[-1] == (1, [f"content blob {damaged.pk}"])


@pytest.fixture
def key_folder(new_key, settings, tmp_path, monkeypatch):
    """A copy of the suite's keys. `new_key` puts their records back afterwards."""
    for kind in keys.Kind:
        shutil.copy(kind.file, tmp_path)
    settings.DATA_DIR = tmp_path
    monkeypatch.setattr(keys, "REREAD_SECONDS", 0)
    return tmp_path


@contextmanager
def read_only(*, after=0):
    """The disk refuses to replace files, after so many. Modes would not do, as root ignores them."""
    calls, real = itertools.count(), os.replace

    def replace(*paths):
        if next(calls) >= after:
            raise OSError(errno.EROFS, "Read-only file system")
        real(*paths)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", replace)
        yield


@pytest.mark.parametrize("command", [["rotate"], ["rotate", "signing"], ["retire", "--now"]], ids=" ".join)
def test_a_key_folder_that_cannot_be_written_is_named_and_nothing_changes(acme, secondkey, key_folder, command):
    def everything():
        files = {file.name: file.read_bytes() for file in key_folder.iterdir()}
        return files, set(KeyRecord.objects.values_list("key_id")), acme.events()

    assert secondkey("keys", "rotate").returncode == 0
    before = everything()
    with read_only():
        refused = secondkey("keys", *command)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert f"{key_folder} (Read-only file system)" in refused.stderr
    assert everything() == before


@pytest.mark.parametrize("writes", [1, 2])
def test_a_retirement_that_fails_midway_loses_no_key_and_is_finished_by_the_next(acme, secondkey, key_folder, writes):
    assert secondkey("keys", "rotate").returncode == 0
    new, old = keys.read(ENCRYPTION.file)
    with read_only(after=writes):
        assert secondkey("keys", "retire", "--now").returncode == 1
    assert keys.read(ENCRYPTION.file) == (new, old)

    assert secondkey("keys", "retire", "--now").returncode == 0
    assert (keys.read(ENCRYPTION.file), keys.read(key_folder / "encryption.retired")) == ((new,), (old,))
    assert acme.event_names().count("key.retired") == 1
