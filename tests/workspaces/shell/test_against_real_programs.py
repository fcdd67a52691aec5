"""`shell` against real Bash and the real programs. Their long forms are in `benchmarks/`."""

import sys

import pytest

from tests.support import real_bash, real_programs
from tests.support.shell_lines import Lines
from workspaces.policy.shell import parse
from workspaces.policy.shell.table import programs

pytestmark = [pytest.mark.once, pytest.mark.skipif(sys.platform != "linux", reason="needs network namespaces")]

# Those that are one flag or operand away from changing something.
ROWS = ["sort", "uniq", "sed", "find", "date", "git branch", "git tag", "git config", "git stash list", "git blame"]


def test_whatever_bash_starts_or_writes_is_reported_or_the_line_is_refused():
    lines = Lines(seed=1)
    outcome = real_bash.compare([lines.line() for _ in range(600)])
    assert outcome.faults == []
    assert min(outcome.counts[name] for name in ["run", "read-only", "programs started", "paths checked"]) > 30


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
    rows = {row.name: row for program in programs().values() for row in real_programs.rows(program)}
    forms = {name: real_programs.read_only_forms(rows[name])[:15] for name in ROWS}
    planted = {"uniq planted": ["uniq a.json b.txt"], "git planted": ["git branch planted"]}
    outcome = real_programs.run(forms | planted)
    assert outcome.ran == [*forms, *planted]
    assert outcome.changed == [*planted]
    assert outcome.succeeded > 30  # the rest name a file that does not exist, or give a flag a senseless value
