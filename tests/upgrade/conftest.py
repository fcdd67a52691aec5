"""The released code, taken from git, so that tests can write data with it and run its client."""

import io
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.support import services

ROOT = Path(__file__).parents[2]
# The commit of each released format version. See CHANGELOG.md.
RELEASES = {1: "3b044f9"}


@pytest.fixture(scope="module", params=RELEASES, ids="format {}".format)
def release(request, tmp_path_factory):
    """The variables that make the installed commands run the release's code."""
    commit, folder = RELEASES[request.param], tmp_path_factory.mktemp("release")
    archive = subprocess.run([services.program("git"), "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        services.missing(f"Commit {commit} of this repository")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return {"PYTHONPATH": os.pathsep.join(map(str, [folder, folder / "client"]))}
