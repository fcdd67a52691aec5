from approvals.content.outcomes import *  # noqa: F403
