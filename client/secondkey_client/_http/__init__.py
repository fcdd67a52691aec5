"""Requests to the API, and the drivers that perform the protocol's effects."""
