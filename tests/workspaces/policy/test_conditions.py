"""What a condition makes of a call, and which conditions can be saved."""

import random
from importlib import import_module
from uuid import uuid4

import pytest
from cel_expr_python import cel
from cel_expr_python.ext import ext_strings
from django.apps import apps

from tests.support.admin import Admin, address, errors_of
from tests.support.gate import rule
from workspaces.file import exporting, reading
from workspaces.file.nodes import FileError
from workspaces.models import Rule, Workspace
from workspaces.policy import conditions, snapshot

pytestmark = pytest.mark.once

HUGE = 2 * 10**19
# A condition that cannot be evaluated.
ERROR = None


def assert_outcomes(acme, cases):
    """Each case is (condition, arguments, True or False or ERROR), and is tried as a deny rule on a real call."""
    tools = {when: f"t{n}" for n, when in enumerate(dict.fromkeys(when for when, _, _ in cases))}
    acme.apply(default="allow", rules=[rule(tool, "deny", [tool], when=when) for when, tool in tools.items()])
    run, seen = acme.agent.open_run(), []
    for when, arguments, _ in cases:
        request = acme.workspace.requests.get(pk=acme.agent.submit(run, tools[when], arguments).id)
        failed = any(each["error"] for each in request.rules)
        assert request.level == "deny" or not failed
        seen.append((when, arguments, ERROR if failed else request.level == "deny"))
    assert seen == cases


def on_x(when, *outcomes):
    return [(when, {"x": value}, outcome) for value, outcome in outcomes]


def test_comparing_different_json_types_counts_against_the_call(acme):
    others = [(value, ERROR) for value in ("900", [900], {"id": 900}, True, None)]
    cases = []
    for when in ("args.x == 900", "900.0 == args.x", "!(args.x != 900)", "args.x in [1, 900]"):
        cases += on_x(when, (900, True), (900.0, True), (5, False), *others)
    assert_outcomes(
        acme,
        [
            *cases,
            *on_x("args.x == true", (1, ERROR), ("true", ERROR), (False, False)),
            *on_x("900 in args.x", (["a", 900], True), ([1, "900"], ERROR), ([], False), ({"900": 1}, ERROR)),
            *on_x("1 in args.x", ([True], ERROR), ([1.0], True), ("1", ERROR)),
            *on_x("'a' in args.x", ({"a": 1}, True), ({"b": 1}, False), ([None], ERROR), ([["a"]], ERROR)),
            *on_x("args.x == [1, {'a': 2}]", ([1.0, {"a": 2}], True), ([1, {"a": "2"}], ERROR), ([1], False)),
            *on_x("[900] in args.x", ([["900"]], ERROR), ([[900]], True)),
            *on_x("args.x.exists(e, e == 900)", ([1, "900"], ERROR), (["a", 900], True), ([1], False)),
            *on_x("args.x.all(e, e != 900)", (["900"], ERROR), (["a", 900], False)),
            *on_x("args.x.exists_one(e, e == 900)", ([900, "900"], ERROR)),
            *on_x("size(args.x.filter(e, e == 900)) > 0", (["900"], ERROR)),
            *on_x("true in args.x.map(e, e == 900)", (["900"], ERROR)),
            *on_x("args.x == 900 || args.x == '900'", ("900", True), (900, True)),
            *on_x("type(args.x) == string && args.x == 'a'", (1, False), ("a", True)),
        ],
    )


def test_anything_can_be_compared_with_a_written_null(acme):
    assert_outcomes(
        acme,
        [
            *on_x("args.x == null", (None, True), (0, False), ("", False), ([], False)),
            *on_x("null != args.x", (None, False), ({}, True)),
            *on_x("args.x in [null, 'a']", (None, True), ("a", True), ("b", False), (1, ERROR)),
            *on_x("null in args.x", ([1, None], True), ([1, "a"], False)),
            *on_x("args.x == {'a': null}", ({"a": None}, True), ({"a": 1}, False)),
            *on_x("args.x[0] == args.x[1]", ([None, None], True), ([None, 1], ERROR)),
        ],
    )


def test_a_huge_integer_or_a_nul_matters_only_where_the_condition_reads_it(acme):
    cases = []
    for odd in (HUGE, -HUGE, "prod\0"):
        cases += [
            ("args.env == 'prod'", {"env": "dev", "other": odd, "env\0": "prod"}, False),
            ("args.env == 'prod'", {"env": "prod", "other": [{"deep": odd}]}, True),
            ("args.env == 'prod'", {"env": odd}, ERROR),
            ("args.env == 'prod' && args.x > 1", {"env": "dev", "x": odd}, False),
            ("args[args.key] == 1", {"key": "a", "a": 1, "b": odd}, True),
            *on_x("has(args.x) && 'x' in args && size(args) == 1", (odd, True)),
            *on_x("args.x[0] == 1 && size(args.x) == 2", ([1, odd], True)),
            *on_x("args.x.exists(e, e.env == 'prod')", ([{"env": "dev", "other": odd}], False)),
            *on_x("args.x.exists(e, string(e) == 'prod')", ([odd], ERROR)),
            *on_x("'prod' in args.x", ([odd], ERROR)),
            *on_x("args.x == ['prod']", ([odd], ERROR)),
            *on_x("'%s'.format([args.x]) == ''", ([odd], ERROR)),
        ]
    assert_outcomes(
        acme,
        [
            *cases,
            ("args.env == 'prod'", {"env\0": "dev"}, ERROR),
            ("args.exists(key, key.endsWith('a'))", {"a\0b": 1}, ERROR),
            *on_x("args.x.join('/').endsWith('etc')", (["tmp\0", "etc"], ERROR)),
            *on_x(r"args.x.matches('[\x00-\x1f]')", ("a", False), ("a\n", True), ("a\0", ERROR)),
        ],
    )


def test_a_null_after_has_counts_as_left_out_unless_the_test_is_negated(acme):
    assert_outcomes(
        acme,
        [
            ("has(args.x) && args.x", {}, False),
            *on_x("has(args.x) && args.x", (None, False), (False, False), (True, True), ("true", ERROR), (0, ERROR)),
            *on_x("has(args.x) && tool != '' && args.x > 5", (None, False), (6, True)),
            *on_x("has(args.x) && args['x'] == true", (None, False)),
            *on_x("has(args.x) && has(args.x.y) && args.x.y", (None, False), ({"y": None}, False), ({"y": True}, True)),
            *on_x("args.x.exists(e, has(e.force) && e.force)", ([{"force": None}, {}], False)),
            *on_x("has(args.x)", (None, True)),
            *on_x("has(args.x) && tool != ''", (None, True)),
            *on_x("has(args.x) && args.x == null", (None, True)),
            *on_x("has(args.x) && args.x != 'dev'", (None, ERROR)),
            *on_x("has(args.x) && !args.x", (None, ERROR)),
            *on_x("has(args.x) && type(args.x) == null_type", (None, True)),
            *on_x("has(args.x) && (args.x > 5 || runner == 'agent')", (None, True)),
        ],
    )


def test_arithmetic_treats_integers_and_decimals_as_one_type(acme):
    assert_outcomes(
        acme,
        [
            *on_x("args.x * 1.2 > 500", (100, False), (417, True), (416.5, False), ("1", ERROR), (True, ERROR)),
            *on_x("args.x * 1.1 == 110", (100, True)),
            *on_x("args.x + 0.2 <= 0.3", (0.1, True)),
            *on_x("args.x - 1 > 0 && size([1]) < 1.5", (1.5, True), (2**63, True)),
            *on_x("args.x % 2 == -1", (-3, True), (-3.0, True), (3, False)),
            *on_x("1 / args.x > 0", (0, ERROR), (0.0, ERROR)),
            *on_x("args.x * args.x > 0", (2**62, ERROR), (1e200, ERROR)),
            *on_x("args.x > 9007199254740992.0", (2**53 + 1, True)),
            *on_x("double(args.x) > 100", ("nan", ERROR), ("101", True)),
        ],
    )


def test_dividing_integers_drops_the_fraction_as_in_cel_however_the_call_spells_them(acme):
    assert_outcomes(
        acme,
        [
            *on_x("args.x / 1000 == 9", (9123, True), (9123.0, True), (10_000, False)),
            *on_x("args.x / 100 == -5", (-550, True)),
            *on_x("args.x / 100.0 == 5.5", (550, True), (550.0, True)),
            *on_x("double(args.x) / 100 == 5.5", (550, True)),
            *on_x("args.x / 2 == 2.75", (5.5, True)),
        ],
    )


def test_a_loop_over_as_many_entries_as_it_may_take_is_not_too_costly(acme):
    addresses = [f"u{n}@example.com" for n in range(10_000)]
    arguments = {"to": addresses, "known": addresses, "barred": [f"x{each}" for each in addresses]}
    assert_outcomes(acme, [("args.to.exists(a, !(a in args.known) || a in args.barred)", arguments, False)])


REFUSED = {
    "args.a.matches('^(?!x)')": "invalid perl operator: (?!",
    "matches(args.a, '[')": "missing ]",
    "false && args.a.matches('(' + 'a')": "missing )",
    "args.a.exists(e, e.matches(args.b ? 'a' : '*'))": "regular expression",
    r"['a', '(a)\\1'].exists(p, args.a.matches(p))": "invalid escape sequence",
    "run.on_behalf_off == 'a'": "Did you mean `on_behalf_of`?",
    "has(run.titel)": "`run` has no field `titel`",
    "args.a.all(e, run['user'] == e)": "`run` has no field `user`",
    "'user' in run": "`run` has no field `user`",
    "run.title.text == 'a'": "`run.title` has no fields",
    "timestamp(args.a) > timestamp('2030-01-01')": "timestamp",
    "duration(args.a) > duration('1 day')": "duration",
    "args.a * 1.5": "must be true or false",
    "tool == 1.5": "no matching overload",
}


def test_a_condition_that_would_fail_on_every_call_is_refused_with_the_cause(acme):
    ana = Admin(acme, "ana")
    for when, cause in REFUSED.items():
        with pytest.raises(FileError) as refused:
            acme.apply(rules=[rule(when=when)])
        assert cause in refused.value.detail
        assert (
            cause in errors_of(ana.submit(address(Rule, "add"), name="new", tools="*", level="deny", when=when))["when"]
        )
    assert not Rule.objects.exists()
    fine = ["args.a.exists(run, run.other)", "args.run.other", "args.a.matches(args.b + ']')", "scope.any == 'run.x'"]
    acme.apply(rules=[rule(f"r{n}", when=when) for n, when in enumerate(fine)])


@pytest.mark.parametrize("when", ["!has(args.a)", "! has(args.a)", "! (args.a > 1)", "!!args.a == args.b"])
def test_an_unquoted_negation_in_the_file_is_refused_and_not_dropped(when):
    file = "workspace: acme\nrules:\n  - name: a\n    level: deny\n    when: {}\n"
    with pytest.raises(FileError, match="Put it in quotes"):
        reading.read(file.format(when).encode())
    assert reading.read(file.format(repr(when)).encode())


@pytest.mark.parametrize("when", ["args.a.matches('[')", "run.on_behalf_off == 'a'"])
def test_a_stored_rule_that_can_no_longer_be_saved_fails_closed_and_is_exported_and_pointed_out(acme, when):
    ana = Admin(acme, "ana")
    acme.apply(default="allow", rules=[rule("old", "deny")])
    Rule.objects.update(when=when)
    Workspace.objects.update(revision=uuid4())
    assert acme.agent.ask("refund", {"a": "x"}).code == "policy_denied"
    assert when in exporting.export(acme.workspace)
    assert "Rule old has a faulty condition" in ana.get("/admin/").text
    ana.change(Rule.objects.get(), when="args.a == 'y'")
    assert acme.agent.ask("refund", {"a": "x"}).level == "allow"


ARGUMENTS = {"n": 7, "f": -2.5, "s": "Añ b", "l": [3, 1, 2], "w": ["a", "b"], "m": {"a": 1}, "t": True}
# For each type, ways to write a value of it. A capital letter after % stands for a value of that type.
GRAMMAR = {
    "B": [
        *("args.t", "false", "args.missing", "has(args.m.a)", "has(args.m.b)", "has(args.s.a)", "!%B", "(%B && %B)"),
        *("(%B || %B)", "(%B ? %B : %B)", "(%B == %B)", "(%B < %B)", "(%I == %I)", "(%I <= %I)", "(args.f < %I)"),
        *("(%S != %S)", "(%S > %S)", "(%L == %L)", "(%I in %L)", "(%S in args.m)", "%S.startsWith(%S)"),
        *("%S.matches('^a|b$')", "%L.all(e, e > %I && %B)", "%L.exists(e, e == %I || %B)", "%L.exists_one(e, e > %I)"),
        *("args.m.all(k, k == %S)", "(%T < %T)", "(%T == %T)", "(%T - %T > duration('0s'))", "(type(%I) == int)"),
        *("(type(%L) == type(args.m))", "(type(%T) == google.protobuf.Timestamp)", "(bytes(%S) + b'a' == b'aa')"),
        *("%L.all(args, .args.n > args)", "({%S: %I} == args.m)"),
    ],
    "I": [
        *("args.n", "0", "1", "-3", "-(%I)", "(%I + %I)", "(%I - %I)", "(%I * %I)", "(int(%I) / int(%I))", "(%I % %I)"),
        *("size(%S)", "%L.size()", "%L[%I]", "args.m[%S]", "int(args.f)", "%S.indexOf(%S)", "int(%S)"),
        "%T.getHours('+02:00')",
    ],
    "S": [
        *("args.s", "'a'", "''", "(%S + %S)", "%S.lowerAscii()", "string(%I)", "args.w.join(%S)", "%S.substring(%I)"),
        *("%S.split(' ')[0]", "strings.quote(%S)", "'%d %s'.format([%I, %S])", "string(%T)", "%S.replace('a', %S)"),
    ],
    "L": ["args.l", "[1]", "[%I, %I]", "(%L + %L)", "%L.map(e, e + %I)", "%L.filter(e, e > %I)", "%L.map(e, %B, e)"],
    "T": ["timestamp('2030-01-01T23:00:00Z')", "timestamp('2030-01-02T01:00:00+02:00')", "(%T + duration('1ns'))"],
}


def written(kind, depth, chance):
    holes = [f"%{each}" for each in GRAMMAR]
    text = chance.choice([each for each in GRAMMAR[kind] if depth or not any(hole in each for hole in holes)])
    for hole in holes:
        while hole in text:
            text = text.replace(hole, written(hole[1], depth - 1, chance), 1)
    return text


def test_conditions_that_mix_no_types_mean_what_they_do_in_the_cel_library():
    variables = {"args": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)}
    library, chance, seen = (
        cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings()]),
        random.Random(1),
        set(),
    )
    for _ in range(600):
        when = written("B", 3, chance)
        expected = library.compile(when).eval(data={"args": ARGUMENTS}).value()
        try:
            got = conditions.is_true(when, {"args": ARGUMENTS})
        except conditions.CannotEvaluate:
            got = ERROR
        assert got is (expected if isinstance(expected, bool) else ERROR), when
        seen.add(got)
    assert seen == {True, False, ERROR}


def test_the_upgrade_voids_only_the_waiting_requests_that_a_condition_now_judges_differently(acme, monkeypatch):
    acme.apply(rules=[rule(level="deny", when="args.id == 900")])
    with monkeypatch.context() as earlier_version:
        earlier_version.setattr(conditions, "is_true", lambda when, facts: facts["args"]["id"] == 900)
        missed, other = acme.agent.ask("refund", {"id": "900"}), acme.agent.ask("refund", {"id": 5})
    import_module("workspaces.migrations.0009_recheck_open_requests").replace_revisions(apps, None)
    monkeypatch.setattr(snapshot, "_latest", {})  # the new version is a new process
    assert acme.bo.approve(missed).approval["status"] == "stale"
    assert acme.bo.approve(other).status == "approved"
