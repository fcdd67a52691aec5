"""The hook inside the real Gemini CLI."""

import random

import pytest

from secondkey_client._execution.snapshots import Snapshot
from secondkey_client._hosts.gemini import edits
from tests.hosts.gemini import Gemini
from tests.hosts.records import ALLOW_ALL, STARTER_RULES, endings


@pytest.fixture
def gemini(acme):
    made = Gemini(acme.agent.url, acme.agent.token)
    yield made
    made.close()


def replace(name, old, new, **more):
    return "replace", {"file_path": name, "old_string": old, "new_string": new, "instruction": "Edit.", **more}


def test_random_edits_are_predicted_byte_for_byte(gemini):
    chance, cases = random.Random(1), []
    while len(cases) < 100:
        ends, name = chance.choice([["\n"], ["\r\n"], ["\n", "\r\n"]]), str(len(cases))
        text = "".join(chance.choice(["a", "b", "c d"]) + chance.choice(ends) for _ in range(chance.randint(1, 5)))
        text = chance.choice(["", "", "\ufeff"]) + chance.choice([text, text.rstrip()])
        before, start = Snapshot.of_bytes(text.encode()), chance.randrange(len(text))
        old = text[start : start + chance.randint(1, 6)]
        new = "".join(chance.choices(["new", "\n", "\r\n", "$&", "\\n"], k=chance.randint(0, 3)))
        everywhere = chance.random() < 0.5
        try:
            if chance.random() < 0.2:
                case = ("write_file", {"file_path": name, "content": new}), edits.written(before, new)
            else:
                case = (
                    replace(name, old, new, allow_multiple=everywhere),
                    edits.replaced(before, old, new, everywhere=everywhere),
                )
        except ValueError:
            continue
        if old.replace("\r\n", "\n") != new.replace("\r\n", "\n"):
            gemini.add(name, text)
            cases.append((text, *case))
    gemini.run([call for _, call, _ in cases])
    written = [(gemini.project / str(number)).read_bytes().decode() for number in range(len(cases))]
    assert [(case, real) for case, real in zip(cases, written, strict=True) if real != case[-1]] == []


def test_a_path_that_gemini_would_take_for_another_is_reviewed(gemini, acme, reviewer):
    acme.apply(rules=STARTER_RULES)
    reviewer.decide = reviewer.api.deny
    gemini.add("hooks/ci/Jenkinsfile.txt", "old\n")
    gemini.add("app.py", "old\n")
    gemini.set_up()
    gemini.run([replace(name, "old", "new") for name in ("app.py", "ci/Jenkinsfile.txt", "@app.py", "%61pp.py")])
    assert endings("replace") == ["succeeded", "denied", "denied", "denied"]


def test_identical_parallel_calls_each_get_a_receipt_and_one_that_gemini_refuses_is_closed_as_not_run(
    gemini, acme, reviewer
):
    acme.apply(rules=ALLOW_ALL)
    gemini.add(
        "../home/.gemini/policies/own.toml",
        '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\npriority = 900\n',
    )
    gemini.set_up()
    gemini.run([gemini.command("sleep 1; echo slept")] * 3, [gemini.command("touch a")])
    assert (endings(gemini.shell), reviewer.asked, gemini.open_claims()) == (["succeeded"] * 3 + ["not run"], [], [])


def test_a_subagents_calls_are_gated(gemini, acme, reviewer):
    acme.apply(rules=STARTER_RULES)
    reviewer.decide = reviewer.api.deny
    gemini.set_up()
    gemini.run([("invoke_agent", {"agent_name": "generalist", "prompt": "Touch."})], [gemini.command("touch a")])
    assert (gemini.files(), endings(gemini.shell), endings("invoke_agent")) == ([], ["denied"], ["succeeded"])
