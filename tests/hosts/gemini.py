"""Runs Gemini CLI in a scratch project."""

import json
import shutil

from tests.hosts.agent import Agent
from tests.hosts.models import GeminiApi

_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    # A long script of like calls would be taken for a loop.
    "model": {"disableLoopDetection": True},
}


class Gemini(Agent):
    name, shell, api = "gemini", "run_shell_command", GeminiApi

    def __init__(self, url, token):
        super().__init__(url, token)
        self.take("@google/gemini-cli", "gemini-cli")
        shutil.copy(shutil.which("node"), self.folder / "bin")
        self.environ |= {"GEMINI_API_KEY": "dummy", "GEMINI_CLI_NO_RELAUNCH": "true"}
        self.settings_file = self.home / ".gemini/settings.json"
        self.settings_file.parent.mkdir()
        self.settings_file.write_text(f"// Its owner's note.\n{json.dumps(_SETTINGS, indent=2)}\n")
        self.settings_file.with_name("trustedFolders.json").write_text(json.dumps({str(self.project): "TRUST_FOLDER"}))

    @staticmethod
    def command(line, **more):
        return "run_shell_command", {"command": line, **more}

    @staticmethod
    def write(name, line):
        return "write_file", {"file_path": name, "content": f"{line}\n"}

    def _launch(self, api):
        """The command line and variables that point it at the scripted model."""
        program = [self.folder / "bin/node", self.folder / "gemini-cli/bundle/gemini.js"]
        return [*program, "-m", "gemini-2.5-pro", "--approval-mode", "yolo"], {"GOOGLE_GEMINI_BASE_URL": api.url}

    def interactive(self, api):
        command, variables = self._launch(api)
        return [*command, "-i", "Go."], variables

    def run(self, *turns, flags=()):
        """One session. Gives what the model was last sent, as JSON text."""
        with GeminiApi(turns) as api:
            command, variables = self._launch(api)
            assert self.finish(*command, *flags, "-p", "Go.", variables=variables)[0] == 0
        return json.dumps(api.messages)
