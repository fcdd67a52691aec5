import re
import signal
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect

from secondkey.demo.isolation import DEFAULT_PORT
from tests.support.api import Api
from tests.support.passkeys import at_localhost, plug_in
from tests.support.portal import fill_sign_in
from tests.support.ports import eventually, free_port, is_listening


class Demo:
    """The real command, known only by what it prints."""

    def __init__(self, installation, *flags, **variables):
        self._log = installation.log
        self.process = installation.start("secondkey", "demo", *flags, **variables)
        self.says("Your turn")
        self.url, self.email, self.password, files = (
            re.search(rf"^  {label} +(.+)$", self.output, re.MULTILINE)[1]
            for label in ("Portal", "Email", "Password", "Files")
        )
        self.files = Path(files)

    @property
    def output(self):
        return self._log.read_text()

    def says(self, words):
        def said():
            assert self.process.poll() is None, self.output
            return words in self.output

        eventually(said)

    def link(self, tool):
        return re.search(rf"waiting +{tool} .*\n +(http\S+)", self.output)[1]

    def names(self):
        return sorted(file.name for file in self.files.iterdir())

    def stop(self, number):
        self.process.send_signal(number)
        assert self.process.wait() == 0, self.output
        assert self.output.endswith("The demo has stopped, and its scratch folder is gone.\n")
        assert not re.search(r"Traceback|WARNING|ERROR|\x1b", self.output), self.output
        assert not self.files.parent.exists()


@pytest.mark.parametrize(
    ("approved", "denied", "files"),
    [
        ("create_work_order", "delete_file", ["assets.csv", "old-readings.csv", "work-order.md"]),
        ("delete_file", "create_work_order", ["assets.csv"]),
    ],
    ids=["the work order is approved", "the delete is approved"],
)
def test_one_call_is_approved_and_one_denied_in_a_browser_and_the_agent_reports_both(
    installation, new_page, approved, denied, files
):
    demo = Demo(installation, "--port", installation.port)
    assert demo.url == at_localhost(installation.url)
    assert re.search(r"done +look_up_asset .*\n +Cooling pump P-101 vibrates at 7.8", demo.output)
    assert demo.names() == ["assets.csv", "old-readings.csv"]

    page = new_page()
    page.goto(demo.url)
    fill_sign_in(page, demo.email, demo.password)
    for tool in (approved, denied):
        expect(page.get_by_role("link", name=tool).first).to_be_visible()

    page.get_by_role("link", name=approved).first.click()
    page.get_by_role("button", name="Approve", exact=True).click()
    demo.says("Approved, and run once.")
    assert "report" not in demo.output

    page.goto(demo.link(denied))
    page.get_by_label("Reason").fill("Not before the audit.")
    page.get_by_role("button", name="Deny", exact=True).click()
    demo.says("The portal stays up")

    report = [line.split(maxsplit=1) for line in demo.output.partition("The agent's report\n")[2].splitlines()[:3]]
    assert dict(report) == {
        "look_up_asset": "succeeded",
        approved: "succeeded",
        denied: "denied: Not before the audit.",
    }
    assert demo.names() == files
    if approved == "create_work_order":
        assert "replace its bearings" in (demo.files / "work-order.md").read_text()
    assert page.goto(demo.link(approved)).ok
    expect(page.get_by_text(re.compile("succeeded", re.IGNORECASE)).first).to_be_visible()

    if approved == "delete_file":
        plug_in(page)
        demo.says("add a passkey at")
        page.goto(re.search(r"add a passkey at (\S+)", demo.output)[1])
        page.get_by_label("Where it is kept").fill("Phone")
        page.get_by_role("button", name="Add passkey").click()
        # The demo can see the passkey before the browser has followed the redirect, which would cut off a `goto`.
        expect(page.get_by_text("The passkey is added")).to_be_visible()
        demo.says("stop_pump")
        page.goto(demo.link("stop_pump"))
        page.get_by_role("button", name="Sign and approve").click()
        demo.says("Stopped P-101.")
        assert "stopped.txt" in demo.names()

    demo.stop(signal.SIGINT)
    assert not is_listening(installation.port)


def test_it_ignores_real_settings_finds_a_free_port_and_cleans_up_when_stopped_midway(installation):
    real = {
        "SECONDKEY_DATABASE_URL": f"postgresql://secondkey@127.0.0.1:{free_port()}/real",
        "SECONDKEY_REDIS_URL": f"redis://127.0.0.1:{free_port()}",
        "SECONDKEY_PUBLIC_URL": f"https://127.0.0.1:{free_port()}",
        "SECONDKEY_ENCRYPTION_KEYS": "not a key",
        "SECONDKEY_DIGEST_KEY": "not a key",
        "SECONDKEY_URL": f"http://127.0.0.1:{free_port()}",
        "SECONDKEY_TOKEN": "a real token",
    }
    with ExitStack() as held:
        with suppress(OSError):  # already busy, which does as well
            held.enter_context(socket.create_server(("127.0.0.1", DEFAULT_PORT)))
        demo = Demo(installation, **real)
    assert re.fullmatch(r"http://localhost:\d+", demo.url)
    assert Api._http.get(f"{demo.url}/readyz").status_code == 200
    assert demo.link("delete_file").startswith(f"{demo.url}/")

    demo.stop(signal.SIGTERM)
    assert not (installation.folder / "data").exists()


def test_a_port_that_was_asked_for_is_not_swapped_for_another(installation):
    with socket.create_server(("127.0.0.1", installation.port)):
        refused = installation.run("demo", "--port", installation.port, check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "Address already in use. Choose another --port." in refused.stderr
