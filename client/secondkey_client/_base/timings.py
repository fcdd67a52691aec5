"""Backoffs and polling intervals, in seconds. Read them as `timings.NAME` at each use, so that tests can set them."""

#: The first and the longest backoff before an API request is retried.
FIRST_BACKOFF = 0.1
LONGEST_BACKOFF = 3.0
#: How long the server may hold a long poll: less than the minute after which many proxies drop a silent connection.
LONG_POLL = 25
#: Between long polls that the server answers at once, and before the first check on a running async tool.
POLL = 0.5
#: Between checks on whether an async tool that has outlasted its grant must stop.
OVERDUE_POLL = 1.0
#: Between tries at submitting a call of a batch after `too_many_pending`.
BATCH_POLL = 2.0
#: Between tries at claiming an approved call that is paused.
PAUSE_POLL = 2.0
#: Heartbeats sent in a run's `heartbeat_seconds`. With four, two in a row can be lost without harm.
HEARTBEATS_PER_TIMEOUT = 4
#: Between passes of the resume worker that finish no command.
RESUME_POLL = 1.0
#: The first and the longest backoff before a resume command is tried again.
RESUME_FIRST_BACKOFF = 0.25
RESUME_LONGEST_BACKOFF = 60.0
#: The least time between the gateway's attempts to connect to one upstream.
UPSTREAM_RECONNECT = 1.0
#: How long the gateway lets a tool run once its grant has ended and its caller has left.
ABANDONED_TOOL = 3600.0
