"""The coding agents' hook: what it does with an event. `deadline` makes it answer in time.

`before` and `after` are the same for every host. Each host has a row in `dialects` and a package with its `Adapter`.
"""
