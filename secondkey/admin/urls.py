"""Importing a module of pages registers them."""

from secondkey.admin import channels, deliveries, invitations, members, policy, records, tokens, workbench  # noqa: F401
from secondkey.admin.site import site

urls = site.urls
