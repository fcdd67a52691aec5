"""What needs no second installation. Whole restores are in tests/operations."""

import gzip

import pytest

from secondkey.operations.models import OutOfService
from tests.support.gate import approved

pytestmark = pytest.mark.once


def test_voiding_after_a_restore_with_other_tools_spends_what_was_approved(acme, secondkey, tool):
    request = approved(acme)
    done = secondkey("restore", "--void-only")
    assert (done.returncode, "calls now unknown: 1" in done.stdout) == (0, True)
    assert (acme.agent.execute(request, tool).code, tool.calls) == ("not_claimable", [])


def test_voiding_an_empty_database_is_refused_unless_a_restore_was_cut_short_in_it(secondkey):
    refused = secondkey("restore", "--void-only")
    assert (refused.returncode, refused.stdout, "SECONDKEY_DATABASE_URL" in refused.stderr) == (1, "", True)
    OutOfService.objects.create(reason=OutOfService.Reason.RESTORING)
    assert (secondkey("restore", "--void-only").returncode, OutOfService.objects.exists()) == (0, False)


def test_a_file_that_cannot_be_used_is_explained_and_left_alone(secondkey, tmp_path):
    (notes := tmp_path / "notes").write_text("Not a backup.")
    (other := tmp_path / "other.gz").write_bytes(gzip.compress(b'{"format": "another"}\n'))
    for command, file, cause in (
        ("backup", notes, "exists. Keep it"),
        ("backup", tmp_path / "nowhere/backup", "There is no folder"),
        ("restore", tmp_path / "absent", "No such file"),
        ("restore", notes, "Nothing was restored"),
        ("restore", other, "not a backup that this version"),
    ):
        refused = secondkey(command, file)
        assert (refused.returncode, cause in refused.stderr) == (1, True), refused.stderr
    assert (notes.read_text(), set(tmp_path.iterdir())) == ("Not a backup.", {notes, other})
