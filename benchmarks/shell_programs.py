"""Runs the read-only forms of every installed program in `shell`'s table, and checks that they change nothing.

    python -m benchmarks.shell_programs [PROGRAM ...]

Needs Linux and git. The forms run in a scratch folder, with no privileges and no network, and find only the programs
in /usr/local/bin, /usr/bin and /bin.
"""

import sys

from tests.support import real_programs
from workspaces.policy.shell.table import programs


def main() -> int:
    forms = real_programs.forms_of(sys.argv[1:] or list(programs()))
    for program, language in [("sed", "sed"), ("gawk", "awk"), ("mawk", "awk")]:
        if program in forms:
            forms[f"{program} scripts"] = real_programs.disguised_writes(program, language, 20_000)
    outcome = real_programs.run(forms, seconds=1200)
    ran = {name.split()[0] for name in outcome.ran}
    count = sum(len(forms[name]) for name in outcome.ran)
    print(f"{count:,} forms of {len(ran)} programs ran, and {outcome.succeeded:,} of them exited with 0.")
    print("Not installed:", *sorted({name.split()[0] for name in forms} - ran))
    print("Changed something:", ", ".join(outcome.changed) or "none")
    return bool(outcome.changed)


if __name__ == "__main__":
    sys.exit(main())
