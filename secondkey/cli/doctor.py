"""`secondkey doctor`."""

from argparse import Namespace

from approvals.transaction import rewinds
from audit.events import COMMAND_LINE
from audit.sentences import printable
from secondkey import startup
from secondkey.operations.doctor import examine


def doctor(arguments: Namespace) -> int:
    if arguments.dismiss_rewind:
        startup.prepare()
        rewinds.dismiss_warning(by=COMMAND_LINE)
    failed = False
    for subject, finding in examine():
        print(f"{finding.level:<8} {subject:<9} {printable(finding.text)}", flush=True)
        if finding.fix:
            print(f"{'':<18} Fix: {printable(finding.fix)}")
        failed |= finding.level == "problem"
    return int(failed)
