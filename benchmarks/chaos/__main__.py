"""Kills every part of Secondkey under load, and checks that the promises held. Exits 0 only if all did."""

import signal
import sys
from argparse import ArgumentParser, ArgumentTypeError

import pytest

from benchmarks.chaos.checks import failures
from benchmarks.chaos.report import report
from benchmarks.chaos.storm import Storm


def count(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> int:
    parser = ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    parser.add_argument("--calls", type=count, default=Storm.calls, help="at least this many (default: %(default)s)")
    parser.add_argument("--kills", type=count, default=Storm.kills, help="this many (default: %(default)s)")
    parser.add_argument("--sqlite", dest="embedded", action="store_true", help="storm the embedded server instead")
    parser.add_argument("--pgbouncer", dest="pooled", action="store_true", help="connect through PgBouncer")
    parser.add_argument("--failovers", type=count, default=0, help="promote a lagging replica this many times")
    for fault, effect in (("claim", "give a grant to anyone who asks"), ("rewind", "never notice a failover")):
        parser.add_argument(f"--break-{fault}", dest="broken", action="store_const", const=fault, help=effect)
    storm = Storm(**vars(parser.parse_args()))
    if storm.embedded and (storm.pooled or storm.failovers):
        parser.error("--pgbouncer and --failovers need PostgreSQL, so leave out --sqlite")
    # The processes have sessions of their own, so nothing else would stop them.
    for name in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(name, signal.default_int_handler)
    try:
        record = storm.run(say=lambda line: print(line, file=sys.stderr))
    except KeyboardInterrupt:
        return 130
    except (AssertionError, pytest.skip.Exception, pytest.fail.Exception) as error:
        print(f"The storm could not finish: {error}", file=sys.stderr)
        return 1
    print(report(record))
    return 1 if failures(record) else 0


if __name__ == "__main__":
    sys.exit(main())
