from approvals.content.story import *  # noqa: F403
