"""Runs Codex CLI in a scratch project."""

import json

from tests.hosts.agent import Agent
from tests.hosts.models import ResponsesApi


class Codex(Agent):
    name, shell, api = "codex", "Bash", ResponsesApi

    def __init__(self, url, token):
        super().__init__(url, token)
        self.take("@openai/codex-linux-*/vendor/*/bin/codex", "bin/codex")
        self.settings_file = self.home / ".codex/hooks.json"
        self.settings_file.parent.mkdir()

    @staticmethod
    def command(line, **more):
        return "exec_command", {"cmd": line, **more}

    @staticmethod
    def write(name, line):
        return patch(f"*** Add File: {name}\n+{line}")

    def _launch(self, api, model):
        """The command line that points it at the scripted model."""
        provider = f'model_providers.scripted={{name="scripted",base_url="{api.url}/v1",wire_api="responses"}}'
        # Its own sandbox needs namespaces that not every machine lets an unprivileged user make.
        flags = ["-c", provider, "-c", "model_provider=scripted", "-m", model, "-s", "danger-full-access"]
        return [self.folder / "bin/codex", *flags]

    def interactive(self, api):
        with self.settings_file.with_name("config.toml").open("a") as config:
            config.write(f'\n[projects."{self.project}"]\ntrust_level = "trusted"\n')
        # For a model that it knows, it first offers a newer one.
        return [*self._launch(api, "scripted"), "Go."], {}

    def run(self, *turns, flags=()):
        """One session. Gives what the model was last sent, as JSON text."""
        with ResponsesApi(turns) as api:
            program, *options = self._launch(api, "gpt-5.5")
            assert self.finish(program, "exec", "--skip-git-repo-check", *options, *flags, "Go.")[0] == 0
        return json.dumps(api.messages)


def patch(body):
    return "apply_patch", f"*** Begin Patch\n{body}\n*** End Patch\n"
