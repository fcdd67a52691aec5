"""Both distributions, installed as a user would install them, away from the checkout."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support import runtime, services
from tests.support.api import Api
from tests.support.installation import Installation, clean_environ
from tests.support.ports import eventually

ROOT = Path(__file__).parents[2]
AGENT = """
import pathlib, secondkey_client

def write(text):
    return pathlib.Path("effect.txt").write_text(text)

with secondkey_client.Client().run("packaged") as run:
    pathlib.Path("outcome.txt").write_text(run.call(write, {"text": "reviewed"}).status)
"""


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=clean_environ(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def uv():
    return services.program("uv", ROOT / ".tools/bin/uv")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the tree as it stands, uncommitted work included."""
    git, copy = services.program("git"), tmp_path_factory.mktemp("source")
    if not (ROOT / ".git").exists():
        pytest.skip("this tree is not a git checkout")
    for name in run(git, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--no-verify", "--message", "Snapshot"]):
        run(git, *arguments, cwd=copy)
    return copy


@pytest.fixture
def elsewhere(uv, tmp_path):
    run(uv, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    installation = Installation(tmp_path, bin=tmp_path / "venv/bin")
    yield installation
    installation.close()


@pytest.fixture
def install(uv, elsewhere):
    def install(*requirements):
        pinned = ["--python", "venv", "--constraint", ROOT / "constraints.txt"]
        run(uv, "pip", "install", *pinned, *requirements, cwd=elsewhere.folder)
        runtime.copy_bytecode(elsewhere.folder / "venv")

    return install


def serves_a_reviewed_call_and_a_styled_page(installation):
    installation.apply()
    installation.serve()
    token, bo = installation.api(runner="agent").token, installation.api(user="bo@example.com")
    agent = installation.start("python", "-c", AGENT, SECONDKEY_URL=installation.url, SECONDKEY_TOKEN=token)
    [request] = eventually(bo.pending)
    assert not (installation.folder / "effect.txt").exists()
    bo.approve(request)
    assert agent.wait() == 0, installation.log.read_text()
    assert [(installation.folder / name).read_text() for name in ("effect.txt", "outcome.txt")] == [
        "reviewed",
        "succeeded",
    ]

    page = Api._http.get(f"{installation.url}/accounts/login/")
    assert (page.status_code, 'type="password"' in page.text) == (200, True)
    assets = {path: Api._http.get(installation.url + path) for path in re.findall(r'"(/static/[^"]+)"', page.text)}
    assert {answer.status_code for answer in assets.values()} == {200}
    sheets = {path: answer for path, answer in assets.items() if answer.headers["content-type"].startswith("text/css")}
    assert any(path.startswith("/static/secondkey/") and "{" in sheet.text for path, sheet in sheets.items())


def test_the_wheels_install_and_serve(uv, source, elsewhere, install):
    wheels = elsewhere.folder / "dist"
    for project in (source, source / "client"):
        run(uv, "build", "--python", sys.executable, "--out-dir", wheels, project, cwd=elsewhere.folder)
    [server], [client] = wheels.glob("secondkey-*.whl"), wheels.glob("secondkey_client-*.whl")
    with zipfile.ZipFile(server) as wheel:
        assert "secondkey/demo/workspace.yaml" in wheel.namelist()
        assert not [name for name in wheel.namelist() if name.startswith(("tests/", "templates/", "static/"))]

    install(server)
    lonely = elsewhere.run("demo", check=False)
    assert (lonely.returncode, "needs the secondkey-client distribution" in lonely.stderr) == (1, True)
    install(client)
    serves_a_reviewed_call_and_a_styled_page(elsewhere)


@pytest.mark.usefixtures("migrated")  # the wheels' test migrates
def test_a_git_url_installs_and_serves(source, elsewhere, install):
    url = f"git+{source.as_uri()}"
    install(f"secondkey @ {url}", f"secondkey-client @ {url}#subdirectory=client")
    serves_a_reviewed_call_and_a_styled_page(elsewhere)


def test_every_module_of_the_server_and_celerys_transport_import_in_the_image(installation):
    code = """
import importlib, importlib.util, pkgutil, django
assert not importlib.util.find_spec("pytest")
django.setup()
for package in map(importlib.import_module, ["secondkey", "approvals", "runs", "workspaces", "audit", "core"]):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
import secondkey.celery, secondkey_client.gateway.service
secondkey.celery.app.connection().transport
"""
    variables = {"DJANGO_SETTINGS_MODULE": "secondkey.settings", "SECONDKEY_REDIS_URL": "redis://127.0.0.1:9"}
    assert installation.start("python", "-c", code, **variables).wait() == 0, installation.log.read_text()
