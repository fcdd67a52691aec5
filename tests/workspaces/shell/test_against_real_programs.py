"""`shell` against real Bash and the real programs. Their long forms are in `benchmarks/`."""

import sys

import pytest

from tests.support import real_bash, real_programs
from tests.support.shell_lines import Lines
from workspaces.policy.shell import parse

pytestmark = [pytest.mark.once, pytest.mark.skipif(sys.platform != "linux", reason="needs network namespaces")]

# Those that any Debian has, and git.
PROGRAMS = """ls cat head tail wc du df stat readlink realpath sha256sum cksum find diff cmp od zcat grep sed awk sort
uniq cut paste comm join nl tac fold expand shuf base64 date hostname env timeout nice xargs git"""


def test_whatever_bash_starts_or_writes_is_reported_or_the_line_is_refused():
    lines = Lines(seed=1)
    outcome = real_bash.compare([lines.line() for _ in range(1000)])
    assert outcome.faults == []
    assert min(outcome.counts[name] for name in ["run", "read-only", "programs started", "paths checked"]) > 100


@pytest.mark.parametrize(
    ("text", "misread", "fault"),
    [
        ("echo a\nrm f", "echo a rm f", "started ['rm', 'f']"),
        ("cat f >new", "cat f", "is read-only, and wrote"),
        ("cd sub && rm f", "rm f", "write_patterns lacks"),
        ("env cat g", "env cat f", "read_patterns lacks"),
    ],
)
def test_the_comparison_with_bash_finds_a_planted_fault(text, misread, fault):
    outcome = real_bash.compare([text], parse=lambda _, cwd: parse(misread, cwd))
    assert any(found.startswith(fault) for _, found in outcome.faults)


def test_the_read_only_forms_in_the_table_change_nothing_and_planted_ones_are_found():
    forms = real_programs.forms_of(PROGRAMS.split())
    # The rows that share their flags with `git log` are left to the long form.
    forms = {name: lines for name, lines in forms.items() if name == "git log" or len(lines) < 150}
    planted = {"uniq planted": ["uniq a.json b.txt"], "git planted": ["git branch planted"]}
    outcome = real_programs.run(forms | planted)
    assert outcome.ran == [*forms, *planted]
    assert outcome.changed == [*planted]
    assert outcome.succeeded > sum(map(len, forms.values())) / 3
