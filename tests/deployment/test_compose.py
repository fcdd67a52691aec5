"""No container runs here. The file is checked by Compose itself, and its commands are run natively."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from redis import Redis

from approvals.transaction import wakeups
from tests.support import services, stored
from tests.support.api import Api
from tests.support.ports import eventually, free_port
from tests.support.receiver import SECRET, Receiver

ROOT = Path(__file__).parents[2]
OURS = ("migrate", "web", "worker", "beat")
RULES = [{"name": "hurried", "tools": ["hurried"], "level": "review", "review_seconds": 1}]
SCRIPT = """
import secondkey_client

def refund(amount):
    with open("effects.txt", "a") as effects:
        print(amount, file=effects)
    return {"refunded": amount}

with secondkey_client.Client().run("refunds") as run:
    outcome = run.call(refund, {"amount": 120}, call_id="order-1")
    assert (outcome.status, outcome.result) == ("succeeded", {"refunded": 120}), outcome
    assert run.call(refund, {"amount": 120}, call_id="order-1").result == outcome.result
"""


@pytest.fixture
def configure(tmp_path):
    """`docker-compose config`, on a copy of the file with this as its .env."""
    program, folder = services.program("docker-compose"), tmp_path / "compose"
    folder.mkdir()
    shutil.copy(ROOT / "docker-compose.yml", folder)

    def run(**variables):
        (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
        command, environ = [program, "config", "--format", "json"], {"PATH": os.environ["PATH"], "HOME": str(folder)}
        return subprocess.run(command, cwd=folder, env=environ, capture_output=True, text=True)

    return run


@pytest.fixture
def compose(configure):
    done = configure(POSTGRES_PASSWORD="p@ss/word")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def test_there_is_no_default_password(configure):
    refused = configure()
    assert refused.returncode != 0
    assert "POSTGRES_PASSWORD" in refused.stderr


def test_only_the_web_port_is_published_and_only_on_loopback(compose):
    published = [(name, port["host_ip"], port["target"]) for name in compose for port in compose[name].get("ports", [])]
    assert published == [("web", "127.0.0.1", 8000)]


def test_the_migration_comes_first_and_alone_may_write_the_shared_keys(compose):
    assert compose["migrate"]["depends_on"]["postgres"]["condition"] == "service_healthy"
    for name in OURS:
        [volume] = compose[name]["volumes"]
        assert (volume["source"], volume["target"]) == ("keys", compose[name]["environment"]["SECONDKEY_DATA_DIR"])
        assert volume.get("read_only", False) == (name != "migrate")
        assert compose[name]["environment"]["PGPASSWORD"] == compose["postgres"]["environment"]["POSTGRES_PASSWORD"]
    for name in OURS[1:]:
        assert compose[name]["depends_on"]["migrate"]["condition"] == "service_completed_successfully"
    assert [name for name in compose if "healthcheck" not in compose[name]] == ["migrate"]
    assert [volume["source"] for volume in compose["postgres"]["volumes"]] == ["database"]


def test_settings_in_the_env_file_reach_the_services(configure):
    web = json.loads(configure(POSTGRES_PASSWORD="x", WEB_PORT=9000, SECONDKEY_THREADS=4).stdout)["services"]["web"]
    assert (web["ports"][0]["published"], web["environment"]["SECONDKEY_THREADS"]) == ("9000", "4")
    assert web["environment"]["SECONDKEY_PUBLIC_URL"] == "http://127.0.0.1:9000"


def test_the_gateway_is_optional_and_gets_none_of_the_servers_secrets(configure):
    assert "gateway" not in json.loads(configure(POSTGRES_PASSWORD="x").stdout)["services"]
    done = configure(POSTGRES_PASSWORD="x", COMPOSE_PROFILES="gateway", SECONDKEY_ALLOWED_HOSTS="example.com")
    gateway, web = (json.loads(done.stdout)["services"][name] for name in ("gateway", "web"))
    assert gateway["environment"] == {"SECONDKEY_URL": "http://web:8000", "XDG_STATE_HOME": "/data"}
    assert web["environment"]["SECONDKEY_ALLOWED_HOSTS"] == "web,example.com"
    assert [Path(volume["source"]).name for volume in gateway["volumes"]] == ["gateway", "gateway.yaml"]
    assert [(port["host_ip"], port["target"]) for port in gateway["ports"]] == [("127.0.0.1", 8100)]


def test_the_image_is_not_roots_and_its_context_holds_what_the_wheel_needs():
    assert re.findall(r"^USER (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]
    packaged = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    admitted = set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    client = {"client/LICENSE", "client/pyproject.toml", "client/secondkey_client"}
    assert admitted == {*client, *packaged["only-include"], "pyproject.toml", "constraints.txt", "README.md", "LICENSE"}


class Natively:
    """Runs the services' commands and health checks, with this machine's addresses in place of the network's."""

    def __init__(self, compose, installation, *, database, redis):
        self._compose, self._installation = compose, installation
        here = {
            "/data": installation.environ["SECONDKEY_DATA_DIR"],
            "postgresql://secondkey@postgres:5432/secondkey": database,
            "redis://redis:6379/0": redis,
            "http://127.0.0.1:8000": installation.url,
        }
        environment = compose["web"]["environment"]
        assert all(compose[name]["environment"] == environment for name in OURS)
        installation.environ |= {name: here.get(value, value) for name, value in environment.items()}
        assert set(here.values()) <= set(installation.environ.values())

    def start(self, name, port=None):
        return self._start(self._compose[name]["command"], port)

    def is_healthy(self, name):
        kind, *command = self._compose[name]["healthcheck"]["test"]
        assert kind == "CMD"
        return self._start(command).wait() == 0

    def _start(self, command, port=None):
        port = str(port or self._installation.port)
        return self._installation.start(
            *(word.replace("0.0.0.0", "127.0.0.1").replace("8000", port) for word in command)
        )


@pytest.mark.postgresql
def test_the_files_commands_serve_sweep_and_outlast_redis(
    compose, installation, migrated_postgres, redis, threads, tool
):
    stack = Natively(compose, installation, database=migrated_postgres, redis=redis.url)
    assert stack.start("migrate").wait() == 0, installation.log.read_text()
    assert not stack.is_healthy("web")
    other_port = free_port()
    webs = {port: stack.start("web", port) for port in (installation.port, other_port)}
    stack.start("worker")
    agent, bo = installation.set_up("bo", rules=RULES)
    bo = Api(f"http://127.0.0.1:{other_port}", bo.token)
    for port, web in webs.items():
        installation.wait_until_ready(web, port)
    assert stack.is_healthy("web")
    unread = agent.ask("hurried")

    def review_across_processes():
        request = agent.ask()
        waiting = stored.start_waiting(installation, threads, installation.api(runner="agent"), request)
        assert bo.approve(request).status == "approved"
        assert waiting.result(timeout=40).status == "approved"  # and so not by the wait's own end
        assert agent.execute(request, tool).status == "succeeded"
        return request

    with Redis.from_url(redis.url) as hints, hints.pubsub(ignore_subscribe_messages=True) as heard:
        eventually(lambda: hints.pubsub_numsub(wakeups.CHANNEL)[0][1] == 4)  # two servers of two processes
        heard.subscribe(wakeups.CHANNEL)
        topic = wakeups.request_topic(review_across_processes().id).encode()
        for _ in ("decision", "receipt"):
            eventually(lambda: topic in (heard.get_message(timeout=1) or {}).get("data", b""))

    eventually(lambda: stored.rows(installation, "SELECT 1 FROM approvals_approvalrequest WHERE due_at < now()"))
    assert not stack.is_healthy("beat")
    assert stored.status(installation, unread) == "pending"  # overdue, and without beat nothing sweeps
    stack.start("beat")
    eventually(lambda: stored.status(installation, unread) == "expired")
    assert stack.is_healthy("beat")
    assert stack.is_healthy("worker")

    redis.stop()
    review_across_processes()
    assert stack.is_healthy("web")
    assert len(tool.calls) == 2

    unread = agent.ask("hurried")
    redis.start()
    eventually(lambda: stored.status(installation, unread) == "expired")


@pytest.fixture
def endpoint(installation):
    installation.environ |= {"SECONDKEY_PRIVATE_HOSTS": "127.0.0.1", "HOOK_SECRET": SECRET}
    receiver = Receiver()
    yield receiver
    receiver.stop()


@pytest.mark.postgresql
@pytest.mark.parametrize("route", ["postgres", "pgbouncer"])
def test_a_scripts_call_is_announced_by_webhook_approved_run_once_and_sealed(
    compose, installation, redis, endpoint, request, route
):
    if route == "pgbouncer":  # this one also migrates from nothing
        database = request.getfixturevalue("pgbouncer").new_database()
    else:
        database = request.getfixturevalue("migrated_postgres")
    stack = Natively(compose, installation, database=database, redis=redis.url)
    assert stack.start("migrate").wait() == 0, installation.log.read_text()
    web, worker, beat = (stack.start(name) for name in ("web", "worker", "beat"))
    agent, bo = installation.set_up("bo", channels=[endpoint.channel()])
    installation.wait_until_ready(web)
    script = installation.start("python", "-c", SCRIPT, SECONDKEY_URL=installation.url, SECONDKEY_TOKEN=agent.token)

    def announcements():
        assert [each.poll() for each in (worker, beat, script)] == [None] * 3, installation.log.read_text()
        return endpoint.of("approval.requested")

    [announcement] = eventually(announcements)
    asked, effects = bo.read(announcement.verified()["data"]), installation.folder / "effects.txt"
    assert (asked.status, effects.exists()) == ("pending", False)
    bo.approve(asked)
    assert script.wait(60) == 0, installation.log.read_text()
    assert effects.read_text() == "120\n"

    pause = bo.post("/pauses", reason="Checking.")
    assert agent.ask().problem == (423, "paused")
    assert bo.post(f"/pauses/{pause.id}/lift").http == 200
    eventually(lambda: endpoint.of("pause.created") and endpoint.of("pause.lifted"))

    # Before the export, which would seal by itself whatever the worker had left.
    eventually(lambda: not stored.rows(installation, "SELECT 1 FROM audit_unsealed"))
    installation.run("audit", "export", "export")
    verify = ["verify", "export/events.jsonl", "--checkpoint", "export/checkpoint.txt", "--key", "export/keys.txt"]
    assert installation.start("secondkey-client", *verify).wait() == 0, installation.log.read_text()
    log = (installation.folder / "export/events.jsonl").read_text()
    assert [log.count(f'"approval.{each}"') for each in ("requested", "approved", "running", "succeeded")] == [1] * 4
    assert "Traceback" not in installation.log.read_text()
