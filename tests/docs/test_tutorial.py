"""Follows the tutorial with the page's own files and commands. Only the port differs."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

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
    text = PAGE.read_text().replace("8000", port)
    fences = [token for token in MarkdownIt().parse(text) if token.type == "fence"]

    def blocks(*languages):
        return [fence.content for fence in fences if fence.info in languages]

    for name, content in zip(re.findall(r"Save this as `(.+?)`", text), blocks("yaml", "python"), strict=True):
        (tmp_path / name).write_text(content)
    output, errors = tmp_path / "stdout", tmp_path / "stderr"
    with output.open("w") as stdout, errors.open("w") as stderr:
        shell = subprocess.Popen(
            [shutil.which("bash"), "-e", "-c", "".join(blocks("sh"))],
            cwd=tmp_path,
            env=clean_environ() | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "HOME": str(tmp_path)},
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            text=True,
            start_new_session=True,
        )

    def review_link():
        assert shell.poll() is None, errors.read_text()
        return re.search(r"http://\S+/requests/\S+/", errors.read_text())

    try:
        with shell.stdin:
            shell.stdin.write(f"{PASSWORD}\n")
        link = eventually(review_link, seconds=120)[0]
        assert (tmp_path / "ledger.txt").read_text() == "A-1 20\n"
        approve_in_the_portal(f"http://127.0.0.1:{port}", link)
        assert shell.wait(60) == 0, errors.read_text()
    finally:
        Installation.kill(shell)
    assert output.read_text().endswith("".join(blocks("text")))
