"""`secondkey`, with a claim that forgets who holds it. It shows that the storm can fail."""

import os
import sys
from unittest import mock

import django

from secondkey import cli

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "secondkey.settings"
    django.setup()
    with mock.patch("approvals.actions.claim.is_holder", return_value=True):
        sys.exit(cli.main())
