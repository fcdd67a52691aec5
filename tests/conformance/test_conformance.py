import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.client.gateway.rig import KEY, before_2026, served
from tests.conformance import upstream

pytestmark = [
    pytest.mark.timeout(900),
    pytest.mark.filterwarnings("ignore::mcp.shared.exceptions.MCPDeprecationWarning"),
]

SUITE = Path(os.environ["TEST_CONFORMANCE"]) / "node_modules/@modelcontextprotocol/conformance/dist/index.js"
# The suite has no option for a key. This adds one to the requests of both its HTTP clients, and changes nothing else.
SEND_KEY = f"""
import channels from "node:diagnostics_channel";
channels.subscribe("undici:request:create", ({{ request }}) => request.addHeader("authorization", "Bearer {KEY}"));
"""


def failures(url, folder):
    """For each scenario, the messages of its failed checks."""
    folder.mkdir()
    (folder / "key.mjs").write_text(SEND_KEY)
    command = ["node", "--import", "./key.mjs", SUITE, "server", "--url", url, "--suite", "all", "-o", "results"]
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=False)
    found = {}
    for path in folder.glob("results/*/checks.json"):
        checks = json.loads(path.read_text())
        assert checks, path
        scenario = re.fullmatch(r"server-(.*)-\d{4}-.*", path.parent.name)[1]
        found[scenario] = [each.get("errorMessage") for each in checks if each["status"] == "FAILURE"]
    return found


def test_every_scenario_passes_through_the_gateway_as_it_does_without_it(rig, capsys):
    rig.acme.apply(rules=[{"name": "all", "tools": ["*"], "level": "allow"}])
    with served(before_2026(upstream.app())) as url:
        rig.serve(upstreams=[{"name": "suite", "prefix": "", "url": url}])
        results = {"alone": failures(url, rig.folder / "alone"), "gated": failures(rig.url, rig.folder / "gated")}
    with capsys.disabled():
        for name, found in results.items():
            print(f"\n{name}: {sum(not each for each in found.values())} of {len(found)} scenarios pass")
    for found in results.values():
        assert (len(found), {scenario: each for scenario, each in found.items() if each}) == (32, {})
    assert rig.acme.event_names().count("call.continued") == 4
