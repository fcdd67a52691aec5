from secondkey.api.answers import *  # noqa: F403
