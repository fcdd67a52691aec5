"""Standing approvals for commands that start the same way, and for the files under a folder."""

import json

import pytest

from approvals import sweeps
from approvals.actions import standing
from approvals.models import ApprovalRequest, StandingApproval
from approvals.queries import offers
from core import crypto
from core.errors import InvalidRequest
from tests.support.portal import Visitor
from workspaces.policy import snapshot

HERE = {"cwd": "/code/app", "project": "/code/app"}
AS_A_HOOK = {"host_seconds": 86_400}
TOOLS = [{"name": "Bash", "formats": {"command": "shell"}}, {"name": "Write", "formats": {"file_path": "path"}}]
READING = {
    "name": "reading",
    "tools": ["Bash"],
    "when": "shell(args.command).read_only && !args.command.contains('.ssh')",
    "level": "allow",
}
REST = {"name": "rest", "otherwise": True, "level": "review", "standing": True}
SLOW = {"name": "slow", "tools": ["Bash"], "when": "args.command.contains('--slow')", "level": "review"}


@pytest.fixture
def acme_keys():
    live = {"name": "live", "tools": ["Bash"], "when": "args.command.startsWith('uv run pytest live')", "level": "deny"}
    return {"tools": TOOLS, "rules": [READING, REST, SLOW | {"standing": True}, live]}


@pytest.fixture
def run(acme):
    return acme.agent.open_run()


def bash(acme, run, command, scope=HERE, **others):
    return acme.agent.submit(run, "Bash", {"command": command, **others}, scope=scope, **AS_A_HOOK)


def write(acme, run, path, real=None, **others):
    scope = HERE | {"path": real or path}
    return acme.agent.submit(run, "Write", {"file_path": path, "content": path, **others}, scope=scope, **AS_A_HOOK)


def offered(acme, request):
    return offers.for_request(ApprovalRequest.objects.get(pk=request.id), snapshot.current(acme.workspace.id))


def accept(acme, request, **terms):
    terms = {"digest": request.digest, "seconds": 3600, **terms}
    if "offer" not in terms:
        terms["offer"] = offered(acme, request)[0].key
    return standing.make(ApprovalRequest.objects.get(pk=request.id), by=acme.member("bo"), **terms)


def is_covered(request):
    return request.status == "approved" and request.decision["by"] == ["bo@example.com"]


@pytest.mark.once
def test_a_prefix_covers_plain_lines_whose_other_commands_are_allowed_alone(acme, run):
    accept(acme, bash(acme, run, "uv run pytest tests/test_a.py -v", description="Test"))
    covered = [
        "uv run pytest",
        "uv  run 'pytest' -k 'a or b' tests/*.py 2>&1 | tail -5",
        "# Again\ncd tests && uv run pytest -q >/dev/null; git status\n",
        "cd /code/app/tests && cd .. && uv run pytest",
        "uv run pytest || echo failed",
    ]
    others = [
        "uv run pytest; cat ~/.ssh/id_rsa",
        "uv run pytest && rm -rf build",
        "uv run pytest | sh",
        "uv run pytest2",
        "uv run python -c 'print(1)'",
        "./uv run pytest",
        "sudo uv run pytest",
        "uv run pytest > out.txt",
        "uv run pytest < ~/.netrc",
        "uv run pytest <<EOF\nx\nEOF",
        "PYTHONPATH=/tmp uv run pytest",
        "export CI=1; uv run pytest",
        "CI=1; uv run pytest",
        "uv run pytest $(ls)",
        "uv run pytest `ls`",
        "uv run pytest <(ls)",
        "uv run pytest $TOKEN",
        "uv run pytest &",
        "for each in a b; do uv run pytest; done",
        "uv() { ls; }; uv run pytest",
        "cd /tmp && uv run pytest",
        "cd .. && uv run pytest",
        "cd && uv run pytest",
        "cd - && uv run pytest",
        "cd ~ && uv run pytest",
        "cd a/b; cd ../..; uv run pytest",
        "cd a | cd .. && uv run pytest",
        "command cd /tmp && uv run pytest",
        "uv run pytest --slow",
        "ls && uv run pytest live",
        "uv run pytest 'unclosed",
        "ls;" * 40 + "uv run pytest",
    ]
    assert [each for each in covered + others if is_covered(bash(acme, run, each))] == covered


@pytest.mark.once
def test_only_harmless_arguments_and_where_the_words_lead_may_vary_with_a_command(acme, run):
    accept(acme, bash(acme, run, "uv run pytest", HERE | {"leads_to": ""}, description="Test"))
    inside, outside = (HERE | {"leads_to": path} for path in ("/code/app/tests", "/code/app/link\n/etc"))
    assert is_covered(bash(acme, run, "cd tests && uv run pytest", inside, timeout=9))
    others = [
        bash(acme, run, "cd link && uv run pytest", outside),
        bash(acme, run, "cd link && uv run pytest", HERE | {"unresolved": "too many files"}),
        bash(acme, run, "uv run pytest", HERE | {"cwd": "/code/other"}),
        bash(acme, run, "uv run pytest", HERE | {"skill": "deploy"}),
        bash(acme, run, "uv run pytest", dangerouslyDisableSandbox=True),
    ]
    assert [each.status for each in others] == ["pending"] * len(others)


@pytest.mark.once
@pytest.mark.parametrize("key", ["subagent", "permission_mode"])
def test_an_open_request_carries_no_call_past_a_rule_about_the_subagent_or_the_mode(acme, run, key):
    acme.apply(rules=[READING, {"name": "barred", "when": f"scope.?{key}.orValue('') == 'other'", "level": "deny"}])

    def ask(value, call_id):
        return acme.agent.submit(
            run, "Bash", {"command": "ls"}, scope=HERE | {key: value}, call_id=call_id, **AS_A_HOOK
        )

    allowed = ask("usual", None)
    assert (allowed.status, ask("other", None).status, ask("usual", None).id) == ("approved", "denied", allowed.id)
    assert ask("usual", "call-1").id == ask("usual", "call-1").id
    assert ask("other", "call-1").code == "call_conflict"


@pytest.mark.once
def test_the_keys_that_a_hook_reports_are_ordinary_ones_in_any_other_callers_scope(acme, run):
    def ask(scope, **options):
        return acme.agent.submit(run, "refund", {"amount": 1}, scope=scope, **options)

    for key in ("subagent", "permission_mode", "leads_to", "unresolved"):
        first = ask({key: "a"}, call_id=key)
        stored = ApprovalRequest.objects.get(pk=first.id)
        as_released = json.dumps([stored.runner_id, "refund", {"amount": 1}, {key: "a"}], separators=(",", ":"))
        assert stored.fingerprint == crypto.digest("identical", as_released.encode())
        assert (ask({key: "a"}, call_id=key).id, ask({key: "b"}, call_id=key).code) == (first.id, "call_conflict")
        acme.bo.deny(first)
        other = ask({key: "b"})
        assert (ask({key: "a"}).status, other.status) == ("denied", "pending")
        accept(acme, other, offer=None)
        assert (is_covered(ask({key: "b"})), ask({key: "c"}).status) == (True, "pending")
    assert "subagent" in Visitor(acme, "bo").get("/standing/").text


@pytest.mark.once
def test_the_subagent_and_the_permission_mode_may_vary_unless_a_rule_is_about_them(acme, run):
    unattended = {"name": "unattended", "when": "scope.permission_mode == 'bypassPermissions'", "level": "review"}
    acme.apply(rules=[REST, unattended])
    accept(acme, bash(acme, run, "uv run pytest", HERE | {"permission_mode": "acceptEdits"}), offer=None)
    assert is_covered(bash(acme, run, "uv run pytest", HERE | {"permission_mode": "default", "subagent": "tester"}))
    assert bash(acme, run, "uv run pytest", HERE | {"permission_mode": "bypassPermissions"}).status == "pending"
    page = Visitor(acme, "bo").get("/standing/").text
    assert ("/code/app" in page, "acceptEdits" in page) == (True, False)


@pytest.mark.once
def test_the_offer_names_the_work_and_never_a_bare_interpreter_shell_or_launcher(acme, run):
    expected = {
        "python -m pytest -x": ["python -m pytest"],
        "npm run build -- --watch": ["npm run build"],
        "cd web && npx tsc -p . | head": ["npx tsc"],
        "git add a.py && git status && git add b.py && git commit -m 'Add a'": ["git add", "git commit"],
    }
    never = ["uv run", "npx", "sudo", "python", "python -m", "npm run", "git", "bash -c 'make'", "python -c 'x'"]
    never += ["uv run python -c 'x'", "rm -rf build", "make test > log", "pytest && python -c 'x'", "env A=1 pytest"]
    expected |= dict.fromkeys(never)
    found = {command: offered(acme, bash(acme, run, command)) for command in expected}
    assert {command: each[0].texts if each else None for command, each in found.items()} == expected

    request = bash(acme, run, "uv run python")
    with pytest.raises(InvalidRequest, match="not on offer"):
        standing.make(
            ApprovalRequest.objects.get(pk=request.id),
            by=acme.member("bo"),
            digest=request.digest,
            seconds=60,
            offer=found["python -m pytest -x"][0].key,
        )
    assert acme.agent.read(request).status == "pending"


def test_one_for_several_commands_and_one_run_covers_each_of_them_there_alone(acme, run, tool):
    made = accept(acme, bash(acme, run, "git add a.py && git commit -m A"), this_run=True)
    covered = [bash(acme, run, each) for each in ("git add -A", "git commit -m B; git log")]
    assert [acme.agent.execute(each, tool).status for each in covered] == ["succeeded"] * 2
    assert bash(acme, run, "git add -A && git push").status == "pending"
    assert bash(acme, acme.agent.open_run(), "git add -A").status == "pending"
    stored = json.dumps([StandingApproval.objects.filter(pk=made.pk).values().get(), acme.events()], default=str)
    assert "git add" not in stored


def test_a_covered_call_goes_stale_once_its_other_command_is_no_longer_allowed(acme, run, tool):
    accept(acme, bash(acme, run, "pytest"))
    piped, alone = bash(acme, run, "pytest | tail"), bash(acme, run, "pytest -q")
    acme.apply(rules=[REST])
    assert acme.agent.execute(piped, tool).approval["status"] == "stale"
    assert acme.agent.execute(alone, tool).status == "succeeded"
    acme.apply(tools=[])
    assert "Ended: the policy for its call changed" in Visitor(acme, "bo").get("/standing/").text


def test_a_command_is_not_carried_past_a_rule_that_remembers_it(acme, run):
    capped = {"name": "cap", "tools": ["Bash"], "when": "args.command.startsWith('cat')", "over": {"max": 1}}
    acme.apply(rules=[READING, REST, capped | {"level": "deny"}])
    accept(acme, bash(acme, run, "pytest"))
    assert [is_covered(bash(acme, run, f"pytest; {each} log")) for each in ("head", "cat")] == [True, False]


@pytest.mark.once
def test_a_folder_covers_any_content_below_it_and_cannot_be_left(acme, run):
    source = write(acme, run, "/code/app/docs/a.md")
    assert [each.texts for each in offered(acme, source)] == [["/code/app/docs"], ["/code/app"]]
    accept(acme, source)
    covered = [("/code/app/docs/deep/b.md", None), ("docs/x/../c.md", "/code/app/docs/c.md")]
    others = [
        ("/code/app/docs", None),
        ("/code/app/docs-old/a.md", None),
        ("/code/app/docs/../main.py", "/code/app/main.py"),
        ("/code/app/docs/../main.py", "/code/app/docs/main.py"),
        ("/code/app/docs/link/passwd", "/etc/passwd"),
        ("/code/app/docs/..\\main.py", None),
        ("~/docs/a.md", "/code/app/docs/a.md"),
        ("", "/code/app/docs/a.md"),
    ]
    assert [each for each in covered + others if is_covered(write(acme, run, *each))] == covered
    assert write(acme, run, "/code/app/docs/b.md", mode="755").status == "pending"
    assert acme.agent.submit(run, "Write", {"file_path": "/code/app/docs/b.md"}, scope=HERE).status == "pending"


@pytest.mark.once
def test_no_root_home_or_folder_above_the_project_is_offered(acme, run):
    for path in ("/a", "/etc/hosts", "/home/ana/.bashrc", "/code/notes.md"):
        assert offered(acme, write(acme, run, path)) == []
    linked = write(acme, run, "/tmp/out/a.txt", "/private/tmp/out/a.txt")
    assert [each.texts for each in offered(acme, linked)] == [["/tmp/out", "/private/tmp/out"]]
    assert offered(acme, write(acme, run, "/code/app/docs/link", "/etc/hosts")) == []


def test_a_prefix_is_masked_and_erased_with_its_call(acme, run, clock, tool):
    bo, source = Visitor(acme, "bo"), bash(acme, run, "python deploy_zebra.py --now")
    accept(acme, source)
    assert "python deploy_zebra.py" in bo.get("/standing/").text

    acme.apply(tools=[TOOLS[0] | {"secrets": ["command"]}], retention_days=1)
    assert "zebra" not in bo.get("/standing/").text
    assert offered(acme, bash(acme, run, "python other.py")) == []

    acme.apply(tools=TOOLS)
    acme.agent.execute(source, tool)
    clock.advance(86_401)
    sweeps.run_pass()
    assert "Content erased" in bo.get("/standing/").text


def test_one_from_an_earlier_version_covers_calls_in_which_the_hook_now_reports_more(acme, run):
    accept(acme, bash(acme, run, "pytest"), offer=None)
    linked = HERE | {"leads_to": "/code/app/x"}
    acme.apply(rules=[REST | {"name": "renamed"}])
    StandingApproval.objects.update(rules=None)
    assert is_covered(bash(acme, run, "pytest", linked))
    assert bash(acme, run, "pytest -q", linked).status == "pending"
