"""What the runs of every coding agent share: a scratch home and project, no privileges, and a copy of the client."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import secondkey_client

_PATH = "/usr/local/bin:/usr/bin:/bin"
_IS_ROOT = os.geteuid() == 0
_UNPRIVILEGED = {"user": 65534, "group": 65534, "extra_groups": []} if _IS_ROOT else {}
SECONDS = 200


class Agent:
    #: As `setup` takes it.
    name: str
    #: The tool that the hook is asked about for a shell command.
    shell: str
    #: The options of `run` under which the agent itself asks nothing before it changes a file.
    accepting_edits = {}

    def __init__(self, url, token):
        self.folder = Path(tempfile.mkdtemp(prefix="secondkey-host-")).resolve()
        self.project, self.home = self.folder / "project", self.folder / "home"
        for folder in (self.project, self.home, self.folder / "bin"):
            folder.mkdir()
        shutil.copytree(Path(secondkey_client.__file__).parent, self.folder / "secondkey_client")
        shutil.copytree(Path(os.environ["TEST_HOSTS"], "python/httptools"), self.folder / "httptools")
        self.environ = {
            "HOME": str(self.home),
            "TMPDIR": str(self.home / "tmp"),
            "PATH": f"{self.folder}/bin:{_PATH}",
            "PYTHONPATH": str(self.folder),
            "SECONDKEY_URL": url,
            "SECONDKEY_TOKEN": token,
        }
        (self.home / "tmp").mkdir()

    def take(self, pattern, name):
        """Bring a file or folder of the installed npm packages within the unprivileged user's reach."""
        (source,) = Path(os.environ["TEST_HOSTS"]).glob(f"node_modules/{pattern}")
        if source.is_dir():
            shutil.copytree(source, self.folder / name, copy_function=_link)
        else:
            _link(source, self.folder / name)

    def add(self, name, content):
        file = self.project / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def start(self, *command, variables=None, **options):
        if _IS_ROOT:
            for path in [self.folder, self.home, self.project, *self.home.rglob("*"), *self.project.rglob("*")]:
                os.chown(path, _UNPRIVILEGED["user"], _UNPRIVILEGED["group"], follow_symlinks=False)
        environ = self.environ | (variables or {})
        return subprocess.Popen(command, env=environ, cwd=self.project, text=True, **options, **_UNPRIVILEGED)

    def finish(self, *command, variables=None):
        """The exit status, and all that was printed."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with self.start(*command, variables=variables, **streams) as process:
            try:
                output = process.communicate(timeout=SECONDS)[0]
            finally:
                process.kill()
        print(output)
        return process.returncode, output

    def client(self, *arguments):
        return self.finish(os.environ["TEST_HOSTS_PYTHON"], "-m", "secondkey_client", *arguments)

    def set_up(self, *flags):
        status, output = self.client("setup", self.name, *flags)
        assert (status, "Warning" in output) == (0, False)

    def files(self):
        return sorted(path.name for path in self.project.iterdir() if path.is_file())

    def open_claims(self):
        return list(self.home.glob(".local/state/secondkey/hook/*"))

    def close(self):
        shutil.rmtree(self.folder, ignore_errors=True)


def _link(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)
