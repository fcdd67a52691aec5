"""The MCP gateway. Its interface is the `mcp`, `gateway` and `draft` commands; nothing here is public."""

from importlib.util import find_spec

from .._base.errors import ConfigurationError

if not (find_spec("mcp") and find_spec("yaml")):
    raise ConfigurationError("The MCP gateway needs the client's `mcp` extra: pip install './client[mcp]'")
