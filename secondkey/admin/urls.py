"""Importing a module of pages registers them."""

from secondkey.admin import (  # noqa: F401
    channels,
    deliveries,
    invitations,
    members,
    passkeys,
    policy,
    records,
    tokens,
    totals,
    try_call,
)
from secondkey.admin.site import site

urls = site.urls
