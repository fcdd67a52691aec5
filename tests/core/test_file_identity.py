import os
import shutil
import time

import pytest

from core import file_identity

pytestmark = pytest.mark.once


def test_a_copy_that_gets_the_inode_of_the_file_that_it_replaces_is_another_file(tmp_path, monkeypatch):
    database, backup = tmp_path / "database", tmp_path / "backup"
    database.write_bytes(b"old")
    status, before = database.stat(), file_identity.of(database)
    time.sleep(0.02)  # file times move in ticks of up to 10 ms
    shutil.copy2(database, backup)

    database.write_bytes(b"new")
    database.chmod(0o600)
    assert file_identity.of(database) == before

    backup.replace(database)
    with monkeypatch.context() as patch:  # a file system reuses an inode when it likes
        patch.setattr(os, "stat", lambda path: os.stat_result(status))
        after = file_identity.of(database)
    assert after != before
