"""Reads for the doors. They write only a deadline that has passed, or the audit event of the read itself."""
