"""What the heaviest legal calls cost, and the refusal of one that is too large: `python -m benchmarks.large_calls`.

Each is sent to an embedded server, and the figures are the server's processor time.
"""

import argparse
import json
import random
from statistics import median
from typing import Any

import httpx2
import psutil

from benchmarks.stack import Stack

CODE = "def total(order, rate):\n    return sum(line.price for line in order.lines) * rate  # with tax\n"
SIDE = CODE * 43_000


def rows(count: int) -> list[dict[str, Any]]:
    return [{"id": n, "name": f"row {n}"} for n in range(count)]


# What is sent, as a submission's fields or as a result, and the status that it must get.
CASES = {
    "text": lambda: ({"arguments": {"text": CODE * 10_500}}, 201),
    "rows": lambda: ({"arguments": {"rows": rows(32_000)}}, 201),
    "secrets": lambda: ({"arguments": {"text": "".join(f"password=hunter{n}x\n" for n in range(45_000))}}, 201),
    "changes": lambda: ({"arguments": {}, "changes": [{"path": "a", "before": SIDE, "after": SIDE}] * 2}, 201),
    "result": lambda: ({"result": rows(125_000)}, 200),
    "15mb-rows": lambda: ({"result": rows(420_000)}, 413),
    "15mb-floats": lambda: ({"result": [random.Random(n % 999).random() for n in range(999)] * 740}, 413),
    "15mb-text": lambda: ({"result": CODE * 160_000}, 413),
}


def cost(stack: Stack, api: httpx2.Client, fields: dict[str, Any], status: int, key: str) -> float:
    path = f"/runs/{api.post('/runs', json={'key': key}).json()['id']}/approvals"
    body = {"tool": "refund", "arguments": {"amount": 1, "key": key}, "claim_id": key}
    if "result" in fields:
        path = f"/approvals/{api.post(path, json=body).json()['id']}/receipt"
        body = {"claim_id": key, "outcome": "succeeded"}
    content, before = json.dumps(body | fields).encode(), stack.cpu_seconds()["web"]
    answer = api.post(path, content=content)
    if answer.status_code != status:
        raise RuntimeError(answer.text[:500])
    return stack.cpu_seconds()["web"] - before


def peak_megabytes(stack: Stack) -> float:
    """Of the server's largest process so far. Needs Linux."""
    root, peaks = psutil.Process(stack.web.pid), []
    for process in (root, *root.children(recursive=True)):
        with open(f"/proc/{process.pid}/status") as status:
            peaks += [int(line.split()[1]) for line in status if line.startswith("VmHWM")]
    return max(peaks) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    cases = {name: CASES[name]() for name in options.cases}
    with Stack(workers=1, embedded=True) as stack:
        headers = {"Authorization": f"Bearer {stack.runner}"}
        address = f"http://127.0.0.1:{stack.port}/api/v1"
        with httpx2.Client(base_url=address, headers=headers, timeout=300, trust_env=False) as api:
            cost(stack, api, *CASES["text"](), "warm-up")
            for name, (fields, status) in cases.items():
                seconds = median(cost(stack, api, fields, status, f"{name} {turn}") for turn in range(options.turns))
                print(f"{name:12} {seconds:5.2f} s, peak memory so far {peak_megabytes(stack):4.0f} MB", flush=True)


if __name__ == "__main__":
    main()
