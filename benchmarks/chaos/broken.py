"""`python -m benchmarks.chaos.broken FAULT PROGRAM …` runs `secondkey` or `celery` with a fault.

It shows that the storm can fail.
"""

import os
import sys
from importlib.metadata import entry_points
from unittest import mock

import django

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "secondkey.settings"
    django.setup()
    from approvals.transaction.rewinds import Inspection

    faults = {
        "claim": mock.patch("approvals.actions.claim.is_holder", return_value=True),
        "rewind": mock.patch("approvals.transaction.rewinds.inspect", return_value=Inspection(rewind=None)),
    }
    _, fault, *sys.argv = sys.argv
    with faults[fault]:
        sys.exit(entry_points(group="console_scripts")[sys.argv[0]].load()())
