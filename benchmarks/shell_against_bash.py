"""Runs generated command lines in real Bash, and checks that `shell` reported whatever they started or wrote.

    python -m benchmarks.shell_against_bash [--lines 100000] [--seed 1]

Needs Linux. The lines run in a scratch folder, with no privileges and no network. TMPDIR=/dev/shm makes it faster.
"""

import sys
from argparse import ArgumentParser
from collections import Counter

from tests.support.real_bash import compare
from tests.support.shell_lines import Lines

BATCH = 1000


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    lines, counts = Lines(options.seed), Counter(faults=0)
    for done in range(0, options.lines, BATCH):
        outcome = compare([lines.line() for _ in range(min(BATCH, options.lines - done))], seconds=3600)
        counts.update(outcome.counts, faults=len(outcome.faults))
        for text, fault in outcome.faults:
            print(f"{text!r}\n    {fault}", flush=True)
        print("; ".join(f"{name}: {count:,}" for name, count in counts.items()), flush=True)
    return bool(counts["faults"])


if __name__ == "__main__":
    sys.exit(main())
