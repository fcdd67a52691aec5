"""A first workspace file from the tools that upstreams list. It allows nothing without review."""

import re
from collections.abc import Sequence

import yaml
from mcp import types

from .._base.log import logger
from . import names, process, schemas
from .upstream import Upstream

_HEAD = """\
# A draft: check every line, add your reviewers, then run `secondkey apply` on it.
# Applying replaces the workspace's configuration, so merge this into your file if you have one.
"""
_MEMBERS = """\
# members:
#   - {email: you@example.com, roles: [admin, reviewer]}
"""
_HINTS = """\
# The server says that these tools only read. Nothing has checked that, and a read can leak.
# Remove the comment marks from those that may run without review.
# rules:
# - name: reads
#   level: allow
#   tools:
"""


class _Dumper(yaml.SafeDumper):
    """Quotes text such as `1e3`, which is a number in a workspace file although it is none to PyYAML."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"-?\d+(\.\d+)?[eE][-+]?\d+$"), "-0123456789")


async def draft(upstreams: Sequence[Upstream], workspace: str, runner: str) -> str:
    async with process.running(upstreams, need_all=True):
        tools = {name: tool for each in upstreams for name, tool in (await each.tools()).items()}
    listed = list(tools)
    if any(each.capabilities.resources for each in upstreams):
        listed.append(names.READ_RESOURCE)
    if any(each.capabilities.prompts for each in upstreams):
        listed.append(names.GET_PROMPT)
    text = _HEAD + _yaml(workspace=workspace, default="review") + _MEMBERS
    text += _yaml(runners=[{"name": runner, "tools": listed}])
    if reads := [name for name in listed if name not in tools or _says_it_only_reads(tools[name])]:
        text += _HINTS + "".join(f'#   - "{name}"\n' for name in reads)

    described = []
    for name, tool in tools.items():
        schema, left_out = schemas.enforceable(tool.input_schema)
        described.append({"name": name, "schema": schema})
        for part in left_out:
            warning = f"Warning: {name}: left out {ascii(part)[1:-1]}, which Secondkey cannot check."
            logger().warning("%s", warning)
            text += f"# {warning}\n"
    return text + _yaml(tools=described)


def _says_it_only_reads(tool: types.Tool) -> bool:
    return bool(tool.annotations and tool.annotations.read_only_hint)


def _yaml(**keys: object) -> str:
    return yaml.dump(keys, Dumper=_Dumper, sort_keys=False)
