"""Requests to the API, and the drivers that do the protocol's I/O."""
