"""The API's size limits."""

MIB = 2**20

BODY_BYTES = 16 * MIB
ARGUMENTS_BYTES = 1 * MIB
CHANGE_SIDE_BYTES = 4 * MIB
RESULT_BYTES = 4 * MIB
NESTING = 64
INTEGER_DIGITS = 1000
ID_CHARS = 256
TOOL_CHARS = 128
REASON_CHARS = 2000
# Of a call's `prompt`, and of its `reason`. More is kept than shown, so that a secret across the cut is recognised.
WORDS_SHOWN_CHARS = 1_000_000
WORDS_KEPT_CHARS = 1_100_000
WAIT_SECONDS = 60
MAX_SECONDS = 30 * 24 * 3600
