"""Follows the tutorial with the page's own files and commands. Only the port differs."""

import contextlib
import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import httpx2
from markdown_it import MarkdownIt

from tests.support.installation import BIN, Installation, clean_environ
from tests.support.portal import Html, Visitor
from tests.support.ports import eventually, free_port

PAGE = Path(__file__).parents[2] / "docs/tutorials/first-agent.md"
PASSWORD = "a tutorial's password"


def approve_in_the_portal(url, link):
    reader = Visitor(SimpleNamespace(url=url, credentials=lambda email: (email, PASSWORD)), "you@example.com")
    page = Html(reader.get(link))
    assert "A-2" in page.text
    [action] = {each for each in page.values("action") if "/decide/" in each}
    [digest] = {attributes["value"] for _, attributes in page.tags if attributes.get("name") == "digest"}
    assert reader.post(action, decision="approve", digest=digest).status_code == 200


def test_the_tutorial_leads_from_an_empty_folder_to_a_gated_agent(tmp_path):
    port = str(free_port())
    url = f"http://127.0.0.1:{port}"
    text = PAGE.read_text().replace("8000", port)
    fences = [token for token in MarkdownIt().parse(text) if token.type == "fence"]

    def blocks(*languages):
        return [fence.content for fence in fences if fence.info in languages]

    for name, content in zip(re.findall(r"Save this as `(.+?)`", text), blocks("yaml", "python"), strict=True):
        (tmp_path / name).write_text(content)
    start_the_server, *later_commands = blocks("sh")
    # `read` stands for the reader, who goes on once the server is up.
    script = "".join([start_the_server, "read\n", *later_commands])
    output, errors = tmp_path / "stdout", tmp_path / "stderr"
    with output.open("w") as stdout, errors.open("w") as stderr:
        shell = subprocess.Popen(
            ["bash", "-e", "-c", script],
            cwd=tmp_path,
            env=clean_environ() | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "HOME": str(tmp_path)},
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            text=True,
            start_new_session=True,
        )

    def server_is_up():
        assert shell.poll() is None, errors.read_text()
        with contextlib.suppress(httpx2.TransportError):
            return httpx2.get(f"{url}/readyz", trust_env=False).status_code == 200

    def review_link():
        assert shell.poll() is None, errors.read_text()
        return re.search(r"http://\S+/requests/\S+/", errors.read_text())

    try:
        with shell.stdin:
            print(PASSWORD, file=shell.stdin, flush=True)
            eventually(server_is_up, seconds=120)
            print(file=shell.stdin)
        link = eventually(review_link)[0]
        assert (tmp_path / "ledger.txt").read_text() == "A-1 20\n"
        approve_in_the_portal(url, link)
        assert shell.wait(60) == 0, errors.read_text()
    finally:
        Installation.kill(shell)
    assert output.read_text().endswith("".join(blocks("text")))
