"""The transaction that every write happens in: the run's lock, its audit events, and the wake-ups after it."""
