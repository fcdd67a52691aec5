"""Measures the slowest texts found for `shell`, `sql`, `url`, `emails` and `within`, up to the largest allowed call.

    python -m benchmarks.parsing

Each parser gets a process of its own, and no sandbox but the one that `sql` always uses. Needs Linux.
"""

import os
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

from core.limits import ARGUMENTS_BYTES
from workspaces.policy import emails, paths, shell, sql, urls
from workspaces.policy.errors import CannotEvaluate

PARSERS: dict[str, Callable[[str], object]] = {
    "shell": lambda text: shell.parse(text, "/p").read_only,
    "sql": lambda text: sql.parse(text, "postgres"),
    "url": lambda text: urls.parse(text).path,
    "emails": emails.parse,
    "within": lambda text: paths.within(text, "/p"),
}
# A text is a start, a repeated part, a middle, and a closer as often as the repeated part.
SHAPES = {
    "shell": [
        *(("", part, "ls", "") for part in ["a|", "ls;", "env ", "eval ", "cd a&&", "a <<E\n", "<", "a=(", ")"]),
        *(("echo ", part, "", "") for part in ["a ", "{a,b}", "\\a", "$a", "'", '"${a', "{", "*/", "[", "a=~:"]),
        ("a=x;", "a=$a$a;", "ls", ""),
        ("echo ", '"$(echo ', "a", ')"'),
        ("", "( ", "ls", " )"),
        ("", "for a in 1 2 3 4; do ", "ls", "; done"),
        *(("sed '", part, "'", "") for part in ["p;", "s/[", " "]),
        *(("awk 'print ", part, ">'", "") for part in ["(/[", "a "]),
        ("cat .", "*", "x", ""),
        ("git log --format=", "%", "", ""),
    ],
    "sql": [
        *(("select ", part, "1", "") for part in ["1,", "1+", "not ", "/*", "'", "$a", "1;select "]),
        ("select ", "(", "1", ")"),
        ("select ", "case when 1 then ", "1", " end"),
        ("select ", "array[", "1", "]"),
        ("select 1 from t", " join t", "", ""),
    ],
    "url": [("https://", part, "", "") for part in ["a", "é.", ":", "@"]] + [("https://a/", "%41", "", "")],
    "emails": [("", part, "a@b.c", "") for part in ["a@b.c,", "a@é.c,", "a.", '""', " ", "<"]],
    "within": [("", part, "", "") for part in ["a/", "a/../", "../"]],
}
# Around each parser's own limits, past which it refuses at once.
SIZES = {
    "shell": [500, 8000, 130_000, ARGUMENTS_BYTES],
    "sql": [150, 19_000, 199_000, ARGUMENTS_BYTES],
}


def texts(name: str) -> Iterator[tuple[str, str]]:
    for start, part, middle, closer in SHAPES[name]:
        for size in SIZES.get(name, [ARGUMENTS_BYTES]):
            times = (size - len(start + middle)) // len((part + closer).encode())
            yield f"{start + part!r} x {times:,}", start + part * times + middle + closer * times


def children() -> list[str]:
    return Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()


def usage() -> tuple[float, float]:
    """Processor seconds and peak megabytes, of this process and its sandbox."""
    own, ended = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    seconds, kilobytes = time.process_time() + ended.ru_utime + ended.ru_stime, ended.ru_maxrss
    for child in children():
        seconds += int(Path(f"/proc/{child}/schedstat").read_text().split()[0]) / 1e9
        kilobytes = max(kilobytes, int(Path(f"/proc/{child}/status").read_text().partition("VmHWM:")[2].split()[0]))
    return seconds, (own.ru_maxrss + kilobytes) / 1024


def measure(name: str) -> str:
    with suppress(CannotEvaluate):
        PARSERS[name]("select 1")
    slowest, baseline = (0.0, ""), usage()[1]
    for label, text in texts(name):
        with suppress(CannotEvaluate):
            PARSERS[name]("select 1")  # starts the sandbox again if the last text ended it
        before = usage()[0]
        with suppress(CannotEvaluate):
            PARSERS[name](text)
        slowest = max(slowest, (usage()[0] - before, label))
    return f"{name}: at most {slowest[0] * 1000:,.0f} ms, for {slowest[1]}; {usage()[1] - baseline:,.0f} MB more memory"


def main() -> None:
    with get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for line in pool.imap(measure, PARSERS):
            print(line, flush=True)


if __name__ == "__main__":
    main()
