"""The functions that parse, `now`, and optional fields: what they give, and which uses can be saved."""

from datetime import UTC, datetime

import pytest

from workspaces.policy import conditions, sandbox

pytestmark = pytest.mark.once

# An expression that cannot be evaluated.
ERROR = object()
NOW = datetime(2030, 1, 7, 22, 0, tzinfo=UTC)


def value(source, **arguments):
    try:
        return conditions.value(source, {"args": arguments, "scope": {}, "now": NOW})
    except conditions.CannotEvaluate as error:
        assert "hunter2" not in str(error)  # noqa: PT017
        return ERROR


def assert_gives(source, cases):
    conditions.check_value(source)
    assert [(x, value(source, x=x)) for x, _ in cases] == cases


def refused(*inputs):
    return [(each, ERROR) for each in inputs]


def test_within_follows_dots_and_refuses_what_tools_read_differently():
    inside = ("/p", "/p/", "/p/a", "a", ".", "./a/../b", "//p//a", "/../p/a", "../p/a", "/p/..a", "a/~", "/p/a\\b")
    outside = ("/", "/pp", "/p/..", "/p/../etc", "..", "a/../../x", "//etc", "/P/a")
    unknown = ("~", "~/hunter2", "~ana", "", " /etc", "..\\x", "C:\\x", "\\\\host\\x", "file:///etc", "a\0", 1, None)
    cases = [(each, True) for each in inside] + [(each, False) for each in outside] + refused(*unknown)
    assert_gives("within(args.x, '/p/')", cases)
    assert_gives("within('/p/a', args.x)", [("/", True), ("/q/../p", True), *refused("", "~", "p")])
    assert_gives("within(args.x, '..')", [("a", True), ("../a", False), ("../..", False)])


def test_url_gives_one_spelling_and_refuses_what_parsers_read_differently():
    assert_gives(
        "cel.bind(u, url(args.x), [u.scheme, u.host, u.port])",
        [
            ("HTTPS://Example.COM", ["https", "example.com", 443]),
            ("http://example.com.:8080/a?to=a@b.example#c", ["http", "example.com", 8080]),
            ("https://good.example:pw@evil.example/", ["https", "evil.example", 443]),
            ("https://bücher.example/../x", ["https", "xn--bcher-kva.example", 443]),
            ("http://[0:0::1]:81", ["http", "::1", 81]),
            ("s3://10.0.0.1/@a", ["s3", "10.0.0.1", None]),
            ("file:///etc/passwd", ["file", "", None]),
            *refused("https://a.example\\@hunter2.example", "https://a@b@c.example", "https://a.example#@b.example"),
            *refused("https://a.example?@b.example", "https://a.\texample", " https://a.example", "https://a%2eb"),
            *refused("https://a.example\n", "http://2130706433", "http://0x7f.1", "http://127.1", "http://0177.0.0.1"),
            *refused("https://faß.de", "https://a\u3002example", "https://\uff41.example", "http://[::ffff:1.2.3.4]"),
            *refused("https:a.example", "https:///a.example", "//a.example", "a.example", "http://a..b", "http://a:"),
            *refused("http://a:65536", "http://a:1:2", "http://a;b", "mailto:a@b.example", "", 5, None),
        ],
    )
    paths = [("", "/"), ("/%61dmin/a%20b?x=/../", "/admin/a%20b"), ("/.well-known/..a", "/.well-known/..a")]
    paths += refused("/a/../b", "/a/%2e%2E/b", "/a/..;/b", "/a%2fb", "//admin", "/a/.")
    assert_gives("url('https://a.example' + args.x).path", paths)


def test_emails_finds_every_recipient_or_none():
    assert_gives(
        "emails(args.x).map(e, e.address + ' ' + e.domain)",
        [
            ("Ana+x@Acme.COM", ["ana+x@acme.com acme.com"]),
            ('"Bo, Jr." <b@x.io>; Cy D. <c@y.io>, <d@z.io>', ["b@x.io x.io", "c@y.io y.io", "d@z.io z.io"]),
            ([None, ["a@x.io", [None, "o'b@bücher.de"]]], ["a@x.io x.io", "o'b@xn--bcher-kva.de xn--bcher-kva.de"]),
            (None, []),
            ([], []),
            *refused("hunter2", "", "a@x.io,", "a@x.io b@y.io", "a@x.io\nBcc: b@y.io", "a@x.io@y.io", "a%y.io@x.io"),
            *refused('"a@y.io"@x.io', "a@y.io <b@x.io>", '"a@y.io" <b@x.io>', "a@x.io (b@y.io)", "g: a@x.io;", "a@"),
            *refused("<a@x.io> <b@y.io>", "Bo, Jr <b@x.io>", "=?utf-8?q?a=40y.io?=@x.io", "a@[1.2.3.4]", "y!a@x.io"),
            *refused(["a@x.io", 1], {"to": "a@x.io"}, "@x.io", "a@x.io\0"),
        ],
    )


def test_emails_checks_at_most_100_international_domains():
    assert value("emails(args.x).size()", x=[f"a@é{n % 100}.example" for n in range(200)]) == 200
    assert value("emails(args.x).size()", x=[f"a@é{n}.example" for n in range(101)]) is ERROR


def test_shell_offers_what_its_parser_found():
    assert_gives(
        "cel.bind(c, shell(args.x, '/p'), [c.read_only, c.only(['rm']), c.runs('rm'), c.reads, c.writes, c.commands])",
        [
            ("cat a", [True, True, False, ["/p/a"], [], [["cat", "a"]]]),
            ("echo > b", [False, False, False, [], ["/p/b"], [["echo"]]]),
            *refused("echo 'hunter2", "cat $hunter2", None, ["ls"]),
        ],
    )
    assert value("shell('ls').only(args.x)", x=[1]) is ERROR


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("args.?none.orValue(3)", 3),
        ("args.?m.?a.orValue(args.missing)", 1),
        ("[args.?none.a.hasValue(), args.?m.a.hasValue(), args.?null_.hasValue()]", [False, True, True]),
        ("[has(args.?none.a), has(args.?m.a), has(args.?m.b)]", [False, True, False]),
        ("[args.l[?1].orValue(0), args.l[?2].orValue(0), args.l[?-1].orValue(0)]", [6, 0, 0]),
        ("args[?'none'].or(args[?'s']).value()", "a"),
        ("[?args.?none, 1, ?args.?s]", [1, "a"]),
        ("{?'a': args.?none, 'b': 2, ?'c': args.?s}", {"b": 2, "c": "a"}),
        ("[args.?s.optMap(v, v + 'b').value(), args.?none.optMap(v, v + 'b').orValue('')]", ["ab", ""]),
        ("[args.l.first().value(), args.l.last().value(), [].first().orValue(0)]", [5, 6, 0]),
        ("[optional.ofNonZeroValue('').hasValue(), args.?none == optional.none()]", [False, True]),
        ("args.?s == optional.of(1)", ERROR),
        ("args.?none.value()", ERROR),
        ("args.?s.?a.hasValue()", ERROR),
        ("args.?null_.orValue(0) > 1", ERROR),
        ("args.?s", ERROR),
        ("string(dyn(args.?s))", ERROR),
        ("cel.bind(a, args.missing, a > 1 || true)", True),
        ("cel.bind(a, args.missing, a > 1)", ERROR),
        ("cel.bind(args, args.m, args.a) + size(args)", 5),
        ("[now.getHours('Europe/Paris'), now.getDayOfWeek()]", [23, 1]),
        ("now == timestamp('2030-01-07T23:00:00+01:00')", True),
    ],
)
def test_optional_fields_bindings_and_the_time(source, expected):
    conditions.check_value(source)
    assert value(source, s="a", l=[5, 6], m={"a": 1}, null_=None) == expected


def test_a_condition_uses_now_only_if_it_reads_that_variable():
    assert all(
        map(conditions.uses_now, ["now.getHours() > 9", "cel.bind(now, now, now > now)", "[1].all(now, .now > .now)"])
    )
    assert not any(map(conditions.uses_now, ["args.now == 'now'", "[1].all(now, now > 0)", "((("]))


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("shell(args.c).readonly", "Did you mean `read_only`"),
        ("cel.bind(c, shell(args.c), c.write.size() == 0)", "Did you mean `writes`"),
        ("emails(args.to).filter(e, true).all(e, e.domian == 'a')", "Did you mean `domain`"),
        ("has(url(args.u).hostname)", "Did you mean `host`"),
        ("emails(args.to).domain == 'a'", "Use `all` or `exists`"),
        ("emails(args.to).all(e, e.endsWith('a'))", "needs a text, not an email address"),
        ("'a@b.example' in emails(args.to)", "cannot be compared"),
        ("sql(args.q, 'postgresql').read_only", "Did you mean `postgres`"),
        ("sql(args.q).read_only", "Write it as sql"),
        ("sql(args.q, 'mysql').only(['a'])", "needs a command line"),
        ("sql(args.q, 'mysql').statements == 'select'", "cannot compare a list with a text"),
        ("shell(args.c)", "must be true or false"),
        ("shell(args.c).reads", "must be true or false"),
        ("!shell(args.c).writes", "needs a boolean"),
        ("shell(args.c).only('ls')", "no matching overload"),
        ("shell(args.c).only(['ls', ' '])", "not an empty text"),
        ("url(args.u).port == '443'", "cannot compare a number with a text"),
        ("within(args.p, '~/work')", "home folder"),
        ("now.getHours('Europe/Parris') > 9", "time zone"),
        ("run.?titel.hasValue()", "Did you mean `title`"),
    ],
)
def test_a_use_that_no_call_could_fit_is_refused_when_it_is_saved(source, problem):
    with pytest.raises(ValueError, match=problem):
        conditions.check(source)


@pytest.fixture
def trips(monkeypatch):
    made, run = [], sandbox.run
    monkeypatch.setattr(sandbox, "run", lambda *arguments, **named: made.append(1) or run(*arguments, **named))
    return made


def test_a_small_call_is_judged_in_process_and_its_sql_is_parsed_once(trips):
    arguments = {"path": "a/b", "query": "select 1", "command": "ls", "unread": "x" * 100_000}
    facts = {"args": arguments, "parsed": conditions.Parsed()}
    assert conditions.is_true("[args.path].exists(p, within(p.replace('a', 'b'), '/p') && p.matches('^a'))", facts)
    assert conditions.is_true("shell(args.command).commands.all(c, c[0] == 'ls')", facts)
    assert not trips
    assert conditions.is_true("sql(args.query, 'sqlite').read_only", facts)
    assert not conditions.is_true("sql(args.query, 'sqlite').unbounded", facts)
    assert len(trips) == 1


@pytest.mark.parametrize(
    "source", ["size(args.l.map(x, args.l)) == 1000", "size(args.s.replace('a', args.s)) == 1000000"]
)
def test_a_small_call_whose_values_grow_is_judged_in_the_sandbox(source, trips):
    assert value(source, l=[1] * 1000, s="a" * 1000) is True
    assert len(trips) == 1


def test_the_largest_call_is_answered():
    size = 1_000_000
    assert value("within(args.x, '/p')", x="a/../" * (size // 5)) is True
    assert value("url(args.x).host", x="https://a.example/" + "%41" * (size // 3)) == "a.example"
    assert value("emails(args.x).size()", x="a." * (size // 2)) is ERROR
    assert value("sql(args.x, 'postgres').read_only", x="(" * size) is ERROR
