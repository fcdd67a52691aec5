"""Makes docs/screenshot.png from a throwaway installation. It needs the dev dependencies and Chromium.

python scripts/screenshot.py
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx2
from playwright.sync_api import sync_playwright

TARGET = Path(__file__).parent.parent / "docs" / "screenshot.png"
COMMAND = [sys.executable, "-m", "secondkey"]
WORKSPACE = """
workspace: acme
members:
  - {email: bo@example.com, roles: [reviewer], teams: [platform]}
  - {email: cy@example.com, roles: [reviewer], teams: [platform]}
runners:
  - {name: ops-agent, tools: ["*"]}
rules:
  - {name: production, when: "scope.env == 'production'", level: review, team: platform, quorum: 2}
"""
BEFORE = """\
service: billing
replicas: 4
database:
  pool_size: 10
  password: correct-horse-battery
  backups: nightly
timeout_seconds: 30
"""
AFTER = BEFORE.replace("pool_size: 10", "pool_size: 40").replace("  backups: nightly\n", "")
CALL = {
    "tool": "apply_config",
    "arguments": {"path": "billing.yaml", "command": "deployctl --token k8f2m4x9q7w1 apply && deployctl restart"},
    "scope": {"env": "production"},
    "reason": "Checkout is waiting on database connections, so I am raising the pool size.",
    "changes": [{"path": "billing.yaml", "before": BEFORE, "after": AFTER}],
}


def secondkey(*arguments: str, stdin: str = "") -> str:
    return subprocess.run([*COMMAND, *arguments], input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


@contextmanager
def serving(folder: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    for name in [name for name in os.environ if name.startswith("SECONDKEY_")]:
        del os.environ[name]
    os.environ.update(SECONDKEY_DATA_DIR=folder, SECONDKEY_PUBLIC_URL=url)
    Path(folder, "acme.yaml").write_text(WORKSPACE)
    secondkey("apply", f"{folder}/acme.yaml")
    with subprocess.Popen([*COMMAND, "serve", "--port", str(port)]) as server:
        try:
            for _ in range(300):
                with suppress(httpx2.TransportError):
                    httpx2.get(f"{url}/readyz", trust_env=False)
                    break
                time.sleep(0.2)
            yield url
        finally:
            server.terminate()


def ask(url: str) -> str:
    """Returns the page of a request that has one of its two votes."""
    runner = secondkey("token", "create", "--workspace", "acme", "--runner", "ops-agent").strip()
    colleague = secondkey("token", "create", "--workspace", "acme", "--user", "cy@example.com").strip()

    def post(token: str, path: str, body: dict[str, Any]) -> Any:
        headers = {"Authorization": f"Bearer {token}"}
        return httpx2.post(f"{url}/api/v1{path}", json=body, headers=headers, trust_env=False).raise_for_status().json()

    run = post(runner, "/runs", {"key": "slow-checkout", "title": "Fix the slow checkout"})
    request = post(runner, f"/runs/{run['id']}/approvals", CALL)
    post(colleague, f"/approvals/{request['id']}/decision", {"decision": "approve", "digest": request["digest"]})
    return str(request["url"])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, serving(folder) as url, sync_playwright() as playwright:
        password, address = secrets.token_urlsafe(), ask(url)
        secondkey("password", "bo@example.com", stdin=password)
        chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1200, "height": 900}, device_scale_factor=1.5)
        page.goto(address)
        page.fill("[name=login]", "bo@example.com")
        page.fill("[name=password]", password)
        page.get_by_role("button", name="Sign in", exact=True).click()
        page.wait_for_url(address)
        # A page dims its buttons for a moment after it loads or is resized, and `full_page` would resize it.
        page.set_viewport_size({"width": 1200, "height": page.evaluate("document.documentElement.scrollHeight")})
        page.wait_for_timeout(1000)
        page.wait_for_selector("#approve:not([aria-disabled])")
        page.screenshot(path=TARGET)
    print(TARGET)


if __name__ == "__main__":
    main()
