"""The diffs for Codex and Gemini CLI. `make test-hosts` compares many more with the real programs."""

import pytest

from secondkey_client._hosts import diffs
from secondkey_client._hosts.codex import Codex
from secondkey_client._hosts.gemini import Gemini
from tests.client.programs import event

pytestmark = pytest.mark.once


def shown(folder, adapter, tool, arguments, before, **fields):
    """The file's text after the call, or the reason that there is no diff."""
    (folder / "file").write_bytes(before.encode())
    described = diffs.describe(adapter(event(tool, arguments, cwd=str(folder), **fields))).fields
    return described.get("reason") or described["changes"][0]["after"]


@pytest.mark.parametrize(
    ("before", "hunks", "after"),
    [
        ("a\r\nb\nc", "@@\n a\n-b\n+x", "a\r\nx\r\nc\r\n"),
        ("x\na\nx\n", "@@ a\n-x\n+y", "x\na\ny\n"),
        ("x\na\nx\n", "@@\n-x\n+y\n*** End of File", "x\na\ny\n"),
        ("a\nb\n", "@@ a\n+z", "a\nb\nz\n"),
        ("  it\u2019s \nb\n", " it's\n-b\n", "  it\u2019s \n"),
        ("*** Delete File: other\nb\n", "@@\n *** Delete File: other\n-b", "*** Delete File: other\n"),
    ],
)
def test_a_patch_is_applied_as_codex_applies_it(tmp_path, before, hunks, after):
    patch = {"command": f"*** Begin Patch\n*** Update File: file\n{hunks}\n*** End Patch\n"}
    assert shown(tmp_path, Codex, "apply_patch", patch, before) == after


def test_a_patch_whose_result_is_not_known_gets_a_reason_and_no_diff(tmp_path):
    (tmp_path / "link").symlink_to("file")
    for body, fields, reason in [
        ("*** Update File: file\n-b", {}, "not in it"),
        ("*** Delete File: link", {}, "a link"),
        ("*** Environment ID: other\n*** Delete File: file", {}, "line 2"),
        ("*** Delete File: file", {"tool_target_is_remote": True}, "another machine"),
    ]:
        patch = {"command": f"*** Begin Patch\n{body}\n*** End Patch"}
        assert reason in shown(tmp_path, Codex, "apply_patch", patch, "a\n", **fields)


@pytest.mark.parametrize(
    ("tool", "before", "arguments", "after"),
    [
        ("write_file", "a\r\nb\n", {"content": "x\ny\n"}, "x\r\ny\r\n"),
        ("replace", "a\r\nb\n", {"old_string": "a\nb\n", "new_string": "x"}, "x\r\n"),
        ("replace", "a a", {"old_string": "a", "new_string": "$&\n", "allow_multiple": True}, "$&\n $&"),
    ],
)
def test_a_file_is_written_as_gemini_writes_it(tmp_path, tool, before, arguments, after):
    assert shown(tmp_path, Gemini, tool, {"file_path": "file", **arguments}, before) == after
