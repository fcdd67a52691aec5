"""The sample agent's world: a folder of a plant's records, and tools that look things up in it and stop a pump."""

import csv
from dataclasses import dataclass
from pathlib import Path

ASSETS = "assets.csv"
READINGS = "old-readings.csv"
WORK_ORDER = "work-order.md"
STOPPED = "stopped.txt"

_SAMPLES = {
    ASSETS: """\
asset,name,location,vibration,limit
P-101,Cooling pump,Hall A,7.8,4.5
F-204,Exhaust fan,Roof,1.9,4.5
""",
    READINGS: """\
month,asset,vibration
January,P-101,2.1
February,P-101,2.4
March,P-101,3.6
April,P-101,5.2
""",
}


@dataclass(frozen=True)
class Plant:
    folder: Path

    def fill(self) -> None:
        self.folder.mkdir()
        for name, text in _SAMPLES.items():
            (self.folder / name).write_text(text)

    def look_up_asset(self, asset: str) -> dict[str, str]:
        with (self.folder / ASSETS).open(newline="") as file:
            return {row["asset"]: row for row in csv.DictReader(file)}[asset]

    def stop_pump(self, asset: str) -> str:
        (self.folder / STOPPED).write_text(f"{asset}\n")
        return f"Stopped {asset}."


def work_order_text(asset: str, task: str, priority: str) -> str:
    return f"# Work order for {asset}\n\nPriority: {priority}\n\n{task}\n"
