"""The TypeScript client, installed and compiled for the tests and the crash storm."""

import fcntl
import hashlib
import subprocess
from functools import cache
from pathlib import Path

from tests.support import services

PACKAGE = Path(__file__).parents[2] / "client-ts"


@cache
def built():
    """The package's folder. The lock keeps parallel test processes from building together."""
    sources = [path for folder in ("src", "test", "examples") for path in sorted((PACKAGE / folder).rglob("*.ts"))]
    with (PACKAGE / "package.json").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _unless_done("node_modules", [PACKAGE / "package-lock.json"], ["ci", "--include=dev", "--ignore-scripts"])
        _unless_done("dist", sources, ["run", "build"])
        _unless_done("build", sources, ["run", "build:programs"])
    return PACKAGE


def program(name):
    """The command that runs one of the package's test programs or examples, such as "test/puppet"."""
    return [services.program("node"), str(built() / "build" / f"{name}.js")]


def npm(*arguments, cwd=PACKAGE):
    done = subprocess.run([services.program("npm"), *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _unless_done(folder, inputs, command):
    stamp = PACKAGE / "node_modules" / f".made-{folder}"
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    if not ((PACKAGE / folder).exists() and stamp.exists() and stamp.read_text() == digest):
        npm(*command)
        stamp.write_text(digest)


if __name__ == "__main__":
    built()
