"""A call's stored content, and the words for its outcome."""
