"""The npm package as a user gets it, and its examples."""

import json
import shutil

import pytest
import yaml

from tests.client.programs import ended
from tests.support import services, typescript

pytestmark = [pytest.mark.once, pytest.mark.timeout(600)]


def test_the_tarball_installs_alone_outside_the_checkout_and_passes_its_own_tests(programs, desk):
    package, folder = typescript.built(), programs.folder
    # Without its scripts, which would rebuild the files that other tests are running.
    tarball = typescript.npm("pack", "--ignore-scripts", "--silent", "--pack-destination", folder).strip()
    (folder / "package.json").write_text('{"type": "module"}')
    typescript.npm("install", "--offline", "--no-audit", f"./{tarball}", cwd=folder)
    assert [each.name for each in (folder / "node_modules").glob("[!.]*")] == ["secondkey-client"]
    installed = folder / "node_modules/secondkey-client"
    exports = json.loads((installed / "package.json").read_text())["exports"]
    for name in (".", "./ai", "./openai-agents", "./langgraph"):
        assert [(installed / path).is_file() for path in exports[name].values()] == [True, True]

    shutil.copy(package / "build/test/client.js", folder)
    process = programs.start(services.program("node"), "--test-reporter=tap", "client.js")
    desk.approve(request := desk.await_pending())
    status, output, errors = ended(process)
    assert (status, "# fail 0" in output) == (0, True), output + errors
    assert request.url in errors


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (typescript.PACKAGE / "package-lock.json").read_text()


@pytest.mark.parametrize("name", ["ai", "openai-agents", "langgraph"])
def test_each_example_suspends_and_is_finished_by_another_process(name, programs, acme, desk):
    acme.apply(rules=yaml.safe_load((typescript.PACKAGE / "examples/workspace.yaml").read_text())["rules"])
    example = typescript.program(f"examples/{name}")
    status, output, errors = ended(programs.start(*example, "ask", "order-7"))
    assert (status, output) == (0, "Suspended.\n"), errors
    desk.approve(request := desk.await_pending())
    assert request.url in errors
    assert ended(programs.start(*example, "resume")) == (0, "The tool said: Refunded 120 for A-1.\n", "")
    assert (desk.get(request.id).status, acme.agent.get("/resumes").results) == ("succeeded", [])
