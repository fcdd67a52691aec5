"""The command's output, where the terminal or the reader cannot take all of it."""

import os
import subprocess

import pytest

pytestmark = pytest.mark.once


def test_a_name_that_the_locale_cannot_spell_is_escaped(migrated, installation):
    (installation.folder / "workspace.yaml").write_text("workspace: café", encoding="utf-8")
    done = installation.run("apply", "workspace.yaml", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert done.stdout == "created workspace caf\\xe9\n"


@pytest.mark.parametrize("command", ["doctor", "schema"])
def test_a_reader_that_leaves_early_causes_no_traceback(migrated, installation, command):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [installation.bin / "secondkey", command]
    done = subprocess.run(arguments, env=installation.environ, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
