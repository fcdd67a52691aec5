"""Real processes: behind nginx on PostgreSQL, and embedded on a disk that fills."""

import os
import re
import resource
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest

from tests.support import runtime, services, stored
from tests.support.api import Api, CountingTool
from tests.support.portal import fill_sign_in
from tests.support.ports import eventually, free_port, is_listening
from tests.support.workspace import PASSWORD

ROOT = Path(__file__).parents[2]
UNAVAILABLE = (503, "unavailable")


@contextmanager
def nginx(folder, port, upstreams):
    """The manual's own configuration, on our ports. Yields a client that trusts its certificate."""
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", folder / "secondkey.key", "-out", folder / "secondkey.crt"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    subprocess.run(
        [services.program("openssl"), "req", "-x509", *key, *subject, *files], check=True, capture_output=True
    )
    site = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/guides/operations.md").read_text(), re.DOTALL)[1]
    ours = {
        ":8001": f":{upstreams[0]}",
        ":8002": f":{upstreams[1]}",
        " 443 ": f" 127.0.0.1:{port} ",
        "/etc/ssl": folder,
    }
    for theirs, value in ours.items():
        site = site.replace(theirs, str(value))
    scratch = "".join(
        f"{each}_temp_path {folder}/{each};" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    main = f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {scratch} {site} }}")
    program = services.program("nginx", "/usr/sbin/nginx")
    process = subprocess.Popen([program, "-c", folder / "nginx.conf", "-e", folder / "nginx.log"])
    try:
        eventually(lambda: is_listening(port) or process.poll() is not None)
        trust = ssl.create_default_context(cafile=folder / "secondkey.crt")
        with httpx2.Client(base_url=f"https://127.0.0.1:{port}", verify=trust, trust_env=False, timeout=90) as client:
            yield client
    finally:
        process.kill()
        process.wait()


def through(client, api):
    proxied = Api(str(client.base_url).rstrip("/"), api.token)
    proxied._http = client
    return proxied


def submit_form(client, path, **fields):
    fields["csrfmiddlewaretoken"] = client.cookies["secondkey_csrf"]
    return client.post(path, data=fields, headers={"Origin": str(client.base_url).rstrip("/")}, follow_redirects=True)


def review_in_a_browser(page, agent):
    """Sign in, approve one call and watch it run, then deny another from the inbox."""
    refund, deploy = agent.ask("refund", {"order": "A-1"}), agent.ask("deploy", {})
    page.goto(refund.url)
    fill_sign_in(page, "bo@example.com", PASSWORD)
    page.get_by_role("button", name="Approve", exact=True).click()
    page.wait_for_selector("#outcome[data-status=approved]")
    agent.execute(refund, CountingTool())
    page.wait_for_selector("#outcome[data-status=succeeded]")
    page.get_by_role("main").get_by_role("link", name="Inbox", exact=True).click()
    page.get_by_label("Select deploy").check()
    page.get_by_label("Reason").fill("Not today.")
    page.get_by_role("button", name="Deny selected").click()
    page.get_by_role("heading", name="1 of 1 denial recorded").wait_for()
    assert agent.read(deploy).decision["reason"] == "Not today."


def test_production_works_behind_tls_and_outlasts_each_web_process_and_the_database(
    elsewhere, postgres, migrated_postgres, tmp_path_factory, new_page
):
    port, second = free_port(), free_port()
    site = elsewhere(
        bin=runtime.programs(tmp_path_factory),
        SECONDKEY_DATABASE_URL=migrated_postgres,
        SECONDKEY_PUBLIC_URL=f"https://127.0.0.1:{port}",
    )
    site.run("migrate")
    [private] = site.set_up(rules=[{"name": "quick", "level": "allow", "tools": ["ping"]}])
    site.run("password", "bo@example.com", input=PASSWORD)
    check = [site.bin / "django-admin", "check", "--settings=secondkey.settings", "--deploy", "--fail-level=WARNING"]
    checked = subprocess.run(check, env=site.environ, cwd=site.folder, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr
    servers = {each: site.serve(port=each) for each in (site.port, second)}

    assert private.request("POST", "/runs", json={"key": "k"}, headers={"Host": "10.0.0.7"}).http == 201
    assert Api._http.get(f"{site.url}/accounts/login/").headers["Location"].startswith(f"https://127.0.0.1:{port}/")
    with nginx(site.folder, port, list(servers)) as https, ThreadPoolExecutor() as threads:
        agent, tool, done = through(https, private), CountingTool(), threading.Event()

        def keep_calling():
            outcomes = []
            while not done.wait(0.1) and len(outcomes) < 1000:
                outcomes.append(agent.execute(agent.ask("ping", {"n": os.urandom(8).hex()}), tool).status)
            return outcomes

        def keep_waiting():
            answers = [agent.read(held, wait=60).status]
            while answers[-1] == "pending" and not abandoned.is_set():
                answers.append(agent.read(held, wait=60).status)
            return answers

        held, abandoned = agent.ask(), threading.Event()
        waiting, calling = threads.submit(keep_waiting), [threads.submit(keep_calling) for _ in range(2)]
        try:
            for each, old in servers.items():
                before = len(tool.calls)
                eventually(lambda before=before: len(tool.calls) > before + 2 or calling[0].done())
                old.terminate()
                old.wait(15)
                site.serve(port=each)
            done.set()
            assert "max-age=31536000" in https.get("/accounts/login/").headers["Strict-Transport-Security"]
            assert submit_form(https, "/accounts/login/", login="bo@example.com", password=PASSWORD).url.path == "/"
            assert all(cookie.secure for cookie in https.cookies.jar)
            assert submit_form(https, f"/requests/{held.id}/decide/", decision="approve", digest=held.digest).is_success
            answers = waiting.result(60)
        finally:
            done.set()
            abandoned.set()
        assert (answers[0], answers[-1]) == ("pending", "approved")  # the first was a server's goodbye
        assert [outcome for each in calling for outcome in each.result()] == ["succeeded"] * len(tool.calls)

        review_in_a_browser(new_page(ignore_https_errors=True), agent)

        postgres.stop()
        try:
            pages = [threads.submit(https.get, path) for path in ("/", "/accounts/login/", "/readyz")]
            assert agent.claim(held).problem == UNAVAILABLE
            assert [each.result().status_code for each in pages] == [503] * 3
            assert https.get("/healthz").status_code == 200
        finally:
            postgres.start()
        assert eventually(lambda: agent.claim(held).get("grant"))["arguments"] == {"amount": 120}


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
@pytest.mark.usefixtures("migrated")
def test_a_full_disk_gives_503_until_there_is_room_and_the_doctor_finds_what_is_wrong(installation):
    [agent] = installation.set_up()
    server = installation.serve()
    run = agent.open_run()
    # To this one process, every file is now too large to write to.
    roomy = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (1, roomy[1]))
    assert [agent.submit(run, call_id="one").problem for _ in range(3)] == [UNAVAILABLE] * 3
    assert [Api._http.get(installation.url + path).status_code for path in ("/readyz", "/healthz")] == [503, 200]
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, roomy)
    assert Api._http.get(f"{installation.url}/readyz").status_code == 200
    assert (agent.submit(run, call_id="one").http, len(agent.pending())) == (201, 1)

    assert installation.run("doctor").stdout.count("\nok ") == 7

    installation.kill(server)
    (key := installation.folder / "data/signing.key").unlink()
    stored.rows(installation, "DROP TRIGGER audit_event_no_delete")
    sick = installation.run("doctor", check=False, SECONDKEY_REDIS_URL=f"redis://:hunter2@127.0.0.1:{free_port()}")
    problems = re.findall(r"^problem +(\w+) .*\n +Fix: ", sick.stdout, re.MULTILINE)
    assert (sick.returncode, problems[:3], key.exists()) == (1, ["store", "keys", "redis"], False)
    assert "hunter2" not in sick.stdout + sick.stderr
    lost = installation.run("doctor", check=False, SECONDKEY_DATABASE_URL=f"postgresql://127.0.0.1:{free_port()}/gone")
    assert (lost.returncode, "refused" in lost.stdout, lost.stderr) == (1, True, "")
