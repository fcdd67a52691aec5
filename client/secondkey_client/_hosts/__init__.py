"""Claude Code's hook: what it does with an event. `cli.hook` holds it to its deadline."""
