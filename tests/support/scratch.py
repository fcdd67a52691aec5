"""Runs generated shell commands in a scratch folder, with no privileges and no network."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NOBODY = "65534"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    # Not pytest's tmp_path, which only its owner may enter.
    folder = Path(tempfile.mkdtemp(prefix="secondkey-shell-")).resolve()
    try:
        if os.geteuid() == 0:
            shutil.chown(folder, int(NOBODY), int(NOBODY))
        yield folder
    finally:
        shutil.rmtree(folder)


def run_confined(script: str, folder: Path, seconds: int = 200) -> str:
    """Run a Bash script, and return its output once every process that shares that output has ended."""
    if os.geteuid() == 0:
        drop = ["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups", "--no-new-privs"]
        confine = ["unshare", "--net", *drop]
    else:
        confine = ["unshare", "--net", "--map-current-user"]
    (folder / "script").write_text(script)
    (folder / "script").chmod(0o644)
    done = subprocess.run(
        ["timeout", "--signal=KILL", str(seconds), *confine, "bash", "--norc", "script"],
        cwd=folder,
        env={"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(folder), "LC_ALL": "C.UTF-8"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(errors="replace")
