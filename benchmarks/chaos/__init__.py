"""The crash storm: `make chaos`, described in docs/reference/reliability.md."""
