"""Long waits, in seconds. Read them as `timings.NAME` at each use, so that a test can shorten them."""

#: Between checks on whether an async tool that has outlasted its grant must stop.
OVERDUE_POLL = 1.0
#: The first and the longest backoff before a resume command is tried again.
RESUME_FIRST_BACKOFF = 0.25
RESUME_LONGEST_BACKOFF = 60.0
#: How long the gateway lets a tool run once its grant has ended and its caller has left.
ABANDONED_TOOL = 3600.0
