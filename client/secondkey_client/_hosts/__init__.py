"""The coding agents' hook: what it does with an event. `cli.hook` holds it to its deadline.

`before` and `after` are the same for every host. Each host has a row in `dialects` and a package with its `Adapter`.
"""
