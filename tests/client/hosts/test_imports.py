"""The hook starts twice for each tool call, and imports are most of its time. `benchmarks.hook` measures that."""

import json

import pytest

from benchmarks.hook import CALLS
from tests.client.programs import ended, event

pytestmark = pytest.mark.once

SLOW = {
    *("anyio", "argparse", "asyncio", "dataclasses", "decimal", "difflib", "email", "encodings.idna", "http"),
    *("httpx2", "inspect", "logging", "pathlib", "random", "shutil", "ssl", "subprocess", "tempfile", "uuid"),
    *("secondkey_client._protocol.run", "secondkey_client._hosts.setup"),
}


@pytest.fixture
def acme_keys():
    return {"rules": [{"name": "everything", "level": "allow"}]}


def imports_of(process):
    """Those after `site`, which in a development environment loads more than users have."""
    _, output, errors = ended(process)
    assert json.loads(output) == {}
    names = [line.rpartition("|")[2].strip() for line in errors.splitlines()]
    return set(names[names.index("site") + 1 :])


@pytest.mark.parametrize("host", CALLS)
def test_the_hooks_of_an_allowed_call_import_nothing_slow_and_make_no_needless_request(programs, desk, proxy, host):
    unwanted = SLOW | {f"secondkey_client._hosts.{other.replace('-', '_')}" for other in CALLS.keys() - {host}}
    names = ("BeforeTool", "AfterTool") if host == "gemini" else ("PreToolUse", "PostToolUse")
    file, transcript = programs.folder / "src/app.py", programs.folder / "transcript"
    file.parent.mkdir()
    for tool, arguments, response in CALLS[host]:
        fields = {"tool_use_id": tool, "tool_response": response, "transcript_path": str(transcript)}
        for name, content in zip(names, ["old\n", "new\n"], strict=True):
            file.write_text(content)
            sent = event(tool, arguments, name, **fields)
            hook = programs.hook(sent, "--host", host, PYTHONPROFILEIMPORTTIME="1", SECONDKEY_URL=proxy.url)
            imported = imports_of(hook)
            assert ("secondkey_client._http.wire" in imported, imported & unwanted) == (True, set())
            row = {"payload": {"type": "item_completed", "item": {"id": tool, "exit_code": 0}}}
            transcript.write_text(json.dumps(row))
    assert [request["status"] for request in desk.requests()] == ["succeeded"] * 2
    # Each opens its run, submits and sends a receipt. An edit is claimed apart, once its file has been read again.
    assert len(proxy.seen) == 7
