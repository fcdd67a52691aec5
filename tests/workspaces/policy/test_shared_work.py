"""Many conditions on one large call share the work of sending and parsing it."""

import pickle

import pytest

from workspaces.policy import conditions, sandbox
from workspaces.policy.conditions import CannotEvaluate, parsers

TEXT = "É" + "Ab " * 100_000
ARGUMENTS = {"text": TEXT, "ids": [f"id{n}" for n in range(30_000)], "to": ["a@example.com"] * 10_000}


@pytest.fixture
def sent(monkeypatch):
    """The size of each write of a session to a child."""
    sizes, pickler = [], pickle.Pickler

    class Counting:
        def __init__(self, pipe):
            self.write = lambda data: sizes.append(len(data)) or pipe.write(data)

    monkeypatch.setattr(sandbox.pickle, "Pickler", lambda pipe: pickler(Counting(pipe)))
    return sizes


def facts(**arguments):
    return {"args": arguments, "parsed": conditions.Parsed()}


def test_a_large_call_is_sent_to_the_sandbox_once_for_all_its_conditions(sent):
    call = facts(**ARGUMENTS)
    for n in range(20):
        assert conditions.is_true(f"args.text.lowerAscii().startsWith('Éab') && !args.text.matches('x{n}')", call)
        assert conditions.is_true(f"'id{n}' in args.ids && !('x{n}' in args.ids)", call)
        assert conditions.is_true(f"size(emails(args['t' + 'o'])) > {n}", call)
    assert len(TEXT) < sum(sent) < 1.1 * len(pickle.dumps(ARGUMENTS))


def test_calls_that_take_turns_on_a_child_or_lose_it_are_each_judged_on_their_own_values():
    one, other = facts(text="a" * 10_000), facts(text="b" * 10_000)
    for call, letter in [(one, "a"), (other, "b"), (one, "a"), (one, "a")]:
        assert conditions.value("args.text.upperAscii().charAt(0)", call) == letter.upper()
    child = one["parsed"].session.child
    child.kill()
    child.wait()
    assert conditions.value("args.text.charAt(1)", one) == "a"


def spin(text, dialect):
    spin.count += 1
    while True:
        pass


def parse_endlessly_thrice():
    """Runs in the child."""
    parsed, real, spin.count, errors = parsers.Parsed(), parsers._PARSERS["sql"], 0, []
    parsers._PARSERS["sql"] = spin
    for _ in range(3):
        try:
            parsed.get("sql", ["select 1", "postgres"])
        except CannotEvaluate as error:
            errors.append(str(error))
    parsers._PARSERS["sql"] = real
    return spin.count, errors


def test_a_text_that_takes_too_long_to_parse_is_tried_once():
    assert sandbox.run(parse_endlessly_thrice) == (1, ["it takes too much time or memory"] * 3)
