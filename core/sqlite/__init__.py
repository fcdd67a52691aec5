"""The SQLite backend: Django's own, with a queue for writers."""
