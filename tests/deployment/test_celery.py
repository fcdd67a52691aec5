"""Real workers and beat, beside real web processes and Redis."""

import subprocess

import pytest
from redis import Redis

from tests.support import services, stored
from tests.support.ports import eventually

pytestmark = pytest.mark.usefixtures("migrated")
CELERY = ("celery", "-A", "secondkey")
LAST_PASS = "SELECT passed_at FROM approvals_sweeperclock"
# Beat, on a wall clock that is an hour ahead until it has sent two tasks.
STEPPING_BEAT = """
from datetime import timedelta
from celery import signals
from secondkey.celery import app

sent, now = [], app.now
signals.after_task_publish.connect(lambda **_: sent.append(1), weak=False)
app.now = lambda: now() + timedelta(hours=len(sent) < 2)
app.start(["beat"])
"""


@pytest.fixture
def tls_redis(tmp_path):
    """A Redis with a password, and a certificate for `localhost` alone. Gives its port and the certificate."""
    key, certificate = tmp_path / "redis.key", tmp_path / "redis.crt"
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    files = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key, "-out", certificate]
    subprocess.run([services.program("openssl"), "req", "-x509", *subject, *files], check=True, capture_output=True)
    tls = ["--tls-port", "{port}", "--tls-key-file", key, "--tls-cert-file", certificate, "--tls-auth-clients", "no"]
    server = services.Redis("--port", 0, "--requirepass", "hunter2", *tls)
    yield server.port, certificate
    server.stop()


def test_no_process_sends_its_password_to_a_redis_whose_certificate_is_for_another_name(installation, tls_redis):
    port, certificate = tls_redis
    installation.environ |= {
        "SSL_CERT_FILE": str(certificate),
        "SECONDKEY_REDIS_URL": f"rediss://:hunter2@127.0.0.1:{port}",
    }
    installation.apply()
    with Redis("localhost", port, password="hunter2", ssl=True, ssl_ca_certs=certificate) as ours:

        def sign_ins():
            commands = ours.info("commandstats")
            return sum(commands.get(f"cmdstat_{name}", {}).get("calls", 0) for name in ("auth", "hello"))

        def start_with_own_logs(*commands):
            for number, command in enumerate(commands):
                installation.log = installation.folder / f"{number}.log"
                yield installation.start(*command), installation.log

        before = sign_ins()
        started = list(
            start_with_own_logs(
                [*CELERY, "worker"], [*CELERY, "beat"], ["secondkey", "serve", "--port", installation.port]
            )
        )
        for _, log in started:
            eventually(lambda log=log: "certificate verify failed" in log.read_text() or sign_ins() > before)
        installation.wait_until_ready(started[-1][0])
        agent = installation.api(runner="agent")
        assert agent.act(agent.ask(), "cancel").status == "cancelled"  # which publishes a hint
        assert "certificate verify failed" in installation.run("doctor", check=False).stdout
        assert sign_ins() == before

        # Celery's own spelling of the option, which the Redis client does not know.
        right = f"rediss://:hunter2@localhost:{port}/0?ssl_cert_reqs=CERT_REQUIRED"
        installation.start(*CELERY, "beat", SECONDKEY_REDIS_URL=right)
        eventually(lambda: ours.llen("secondkey"))


def test_a_run_outlasts_the_web_processes_and_beat_outlasts_a_step_of_the_clock(installation, redis):
    installation.environ["SECONDKEY_REDIS_URL"] = redis.url
    [agent] = installation.set_up()
    installation.start(*CELERY, "worker", "--concurrency", 1, PYTHONPROFILEIMPORTTIME="1")
    installation.start("python", "-c", STEPPING_BEAT)
    web = installation.serve()
    passes = set()

    def wait_for_passes(count):
        wanted = len(passes) + count
        eventually(lambda: passes.update(stored.rows(installation, LAST_PASS)) or len(passes) >= wanted)

    wait_for_passes(1)
    imported = installation.log.read_text()
    assert ("approvals.uptime" in imported, "secondkey.portal" in imported) == (True, False)
    agent.open_run(heartbeat_seconds=2)
    installation.kill(web)
    wait_for_passes(5)
    assert stored.rows(installation, "SELECT status FROM runs_run") == [("running",)]
    installation.serve()
    eventually(lambda: stored.rows(installation, "SELECT status FROM runs_run") == [("abandoned",)])
