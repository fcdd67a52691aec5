"""The storm's counts and verdicts, as text."""

from collections import Counter
from collections.abc import Iterable

from benchmarks.chaos.checks import CHECKS, Record, failures

_EXAMPLES = 5


def report(record: Record) -> str:
    before_receipt = f"{record.kills_before_receipt()} ({record.kills_before_receipt('runner')} of the runner itself)"
    counts = {
        "Calls": _tally(request["status"] for request in record.requests),
        "Kills": _tally(kill.kind for kill in record.kills),
        "Kills between an effect and its receipt": before_receipt,
        **_failovers(record),
        "Replies lost": f"{record.replies_lost:,} of {record.replies.total():,}",
        "Replies that were 503": f"{record.replies[503]:,}",
        "Decisions acknowledged": _tally(entry["decision"] for entry in record.decisions),
        "Effects": f"{len(record.effects):,}, for {len({effect['call'] for effect in record.effects}):,} calls",
        "Outcomes replayed": f"{sum(answer['replayed'] for answer in record.answers):,}",
        "Approved calls that succeeded": f"{record.success():.1%} of {len(record.approved()):,}",
        "Audit events": f"{len(record.events):,}",
        "Seconds": f"{record.seconds:.0f}",
    }
    lines, failed = [*(f"{name:<41}{value}" for name, value in counts.items()), ""], failures(record)
    for check in CHECKS:
        name, found = check.__name__.replace("_", " "), failed.get(check.__name__, [])
        lines.append(f"FAILED  {name} ({len(found):,})" if found else f"ok      {name}")
        lines += [f"          {each}" for each in found[:_EXAMPLES]]
    return "\n".join(lines)


def _failovers(record: Record) -> dict[str, str]:
    """The calls that went back in time, by what the survivor knew of them."""
    if not record.failovers:
        return {}
    counts, effects = {"Failovers": str(len(record.failovers))}, record.effects_by_call()
    for state in ("claimed", "approved", "pending", "nothing"):
        runs = [
            # Less the runs whose grants an earlier failover had lost.
            len(effects.get(call, ())) - sum(earlier.may_repeat(call) for earlier in record.failovers[:number])
            for number, failover in enumerate(record.failovers)
            for call in failover.rewound_calls
            if failover.known_as(call) == state
        ]
        ran, again = sum(count > 0 for count in runs), sum(count > 1 for count in runs)
        counts[f"  The survivor knew: {state}"] = f"{len(runs):,} calls, of which {ran:,} ran, and {again:,} ran again"
    return counts


def _tally(names: Iterable[str]) -> str:
    counts = Counter(names)
    return f"{counts.total():,} ({', '.join(f'{count:,} {name}' for name, count in counts.most_common())})"
