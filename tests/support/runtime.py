"""An environment that holds what the Dockerfile installs and nothing else, so no development tool can stand in."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from secondkey import startup
from tests.support import services
from tests.support.installation import clean_environ

ROOT = Path(__file__).parents[2]


def programs(tmp_path_factory):
    """The environment's `bin` folder. The first worker that needs it builds it for all."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "runtime"
    folder.mkdir(exist_ok=True)
    with startup.folder_lock(folder):
        if not (built := folder / "built").exists():
            _install(folder)
            built.touch()
    return folder / "venv/bin"


def _install(folder):
    uv = services.program("uv", ROOT / ".tools/bin/uv")
    context, environment = folder / "source", folder / "venv"
    _copy_build_context(context)
    [line] = re.findall(r"/pip install (.*)", (ROOT / "Dockerfile").read_text())
    # uv stands in for pip, and keeps its cache: the same pins take it seconds, and pip a minute.
    requirements = [word for word in shlex.split(line) if word != "--no-cache-dir"]
    for arguments in (
        ["venv", "--clear", "--python", sys.executable, environment],
        ["pip", "install", "--python", environment, *requirements],
    ):
        done = subprocess.run([uv, *arguments], cwd=context, env=clean_environ(), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    shutil.rmtree(context)  # the image keeps only the environment
    copy_bytecode(environment)


def copy_bytecode(environment):
    """Spare a new environment compiling the libraries. Python ignores bytecode whose source is missing or differs."""
    ours = Path(sysconfig.get_path("purelib"))
    theirs = environment / ours.relative_to(sys.prefix)
    for folder in list(theirs.glob("*/**")):
        if (source := ours / folder.relative_to(theirs) / "__pycache__").is_dir():
            (folder / "__pycache__").mkdir(exist_ok=True)
            for file in source.glob(f"*.{sys.implementation.cache_tag}.pyc"):
                shutil.copyfile(file, folder / "__pycache__" / file.name)


def _copy_build_context(context):
    for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (context / name).parent.mkdir(parents=True, exist_ok=True)
        if (ROOT / name).is_dir():
            shutil.copytree(
                ROOT / name, context / name, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True
            )
        else:
            shutil.copy(ROOT / name, context / name)
