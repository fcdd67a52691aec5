"""CPU of the approval cycle through PgBouncer in transaction mode, against direct connections, taken in turns.

python -m benchmarks.pooler [--seconds 3] [--rounds 5]
"""

import json
from argparse import ArgumentParser
from statistics import median

import uvloop

from benchmarks.cycles import throughput
from benchmarks.stack import Stack


async def measure(direct: Stack, pooled: Stack, seconds: float, rounds: int) -> None:
    # The first round only warms up.
    _, *taken = [[await throughput(stack, seconds, []) for stack in (direct, pooled)] for _ in range(rounds + 1)]
    costs = [[each["cpu_ms_a_cycle"] for each in pair] for pair in taken]
    ratios = {name: median(through[name] / plain[name] for plain, through in costs) for name in ("web", "postgres")}
    ratios["pgbouncer, against direct postgres"] = median(
        each["pgbouncer"] / plain["postgres"] for plain, each in costs
    )
    ratios["all"] = median(sum(through.values()) / sum(plain.values()) for plain, through in costs)
    print(json.dumps({name: round(ratio, 2) for name, ratio in ratios.items()}))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with Stack() as direct, Stack(pooled=True) as pooled:
        uvloop.run(measure(direct, pooled, arguments.seconds, arguments.rounds))


if __name__ == "__main__":
    main()
