"""The size of each page for the largest and oddest calls that a runner may send, and the web process's peak memory.

    python -m benchmarks.huge_calls [NAME …]

Memory is the growth of the peak resident size over one page, on SQLite. Linux only.
"""

import json
import re
import sys
from functools import reduce
from pathlib import Path
from typing import Any
from uuid import uuid4

from benchmarks.polling import Site
from benchmarks.stack import Stack

SIZE = 1_000_000
INVISIBLE = "\u200b"
RULE = {"name": "all", "tools": ["*"], "level": "review", "editable": True, "standing": True}
CALLS: dict[str, dict[str, Any]] = {
    "prompt": {"prompt": "Say <this> & that.\n" * 750_000},
    "invisible prompt": {"prompt": INVISIBLE * 2 * SIZE},
    "rows": {"arguments": {"rows": [{"id": n, "name": f"row {n}", "ok": True} for n in range(24_000)]}},
    "numbers": {"arguments": {"all": [0] * (SIZE // 2)}},
    "deep": {"arguments": {"all": reduce(lambda inner, _: [inner], range(60), [0] * (SIZE // 2))}},
    "keys": {"arguments": {str(n): 0 for n in range(90_000)}, "scope": {str(n): "" for n in range(90_000)}},
    "long key": {"arguments": {"k" * (SIZE // 2): [0] * (SIZE // 4)}},
    "command": {"arguments": {"command": "a;'<" * (SIZE // 4)}},
    "invisible": {"arguments": {"command": f"echo {INVISIBLE * 190_000}"}},
    "secrets": {"arguments": {"text": "password=Xk2p9Qr7Lm4z " * 45_000}},
    "invisible diff": {"changes": [{"path": "a", "after": f"{INVISIBLE * 30_000}\n" * 40}]},
    "paths": {"changes": [{"path": f"{n}{INVISIBLE * 2000}", "after": "a"} for n in range(1000)]},
}


def measure(site: Site, page: str) -> dict[str, float]:
    process = Path(f"/proc/{site.stack.web.pid}")

    def peak_mb() -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0]) / 1024

    (process / "clear_refs").write_text("5")  # resets the peak
    before, cpu = peak_mb(), sum(site.cpu_ms())
    size = len(site.browser.get(page).raise_for_status().content)
    return {"kb": round(size / 1000), "memory_mb": round(peak_mb() - before), "cpu_ms": round(sum(site.cpu_ms()) - cpu)}


def main() -> None:
    with Stack(workers=1, embedded=True) as stack:
        stack.apply(rules=[RULE], tools=[{"name": "act", "formats": {"command": "shell"}}])
        site = Site(stack)
        for name in sys.argv[1:] or CALLS:
            run = site.open_run()
            body = {"call_id": uuid4().hex, "tool": "act", "arguments": {}} | CALLS[name]
            asked = site.post(f"/runs/{run}/approvals", **body)
            here = f"/requests/{asked['id']}/"
            pages = {
                "request": here,
                "allow again": f"{here}standing/?digest={asked['digest']}",
                "evidence": f"{here}evidence/",
            }
            pages |= {"changes": f"{here}changes/"} if "changes" in body else {"edit": f"{here}edit/"}
            pages |= {"run": f"/runs/{run}/"}
            print(
                json.dumps({"call": name} | {page: measure(site, address) for page, address in pages.items()}),
                flush=True,
            )


if __name__ == "__main__":
    main()
