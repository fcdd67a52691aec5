"""Runs under any version of the client. It gives no call ids, and notes each effect in a file."""

import json
import sys

import secondkey_client


def lookup(**arguments):
    with open("effects", "a") as effects:
        print(sys.argv[1], file=effects)
    return arguments["n"]


with secondkey_client.Client().run(sys.argv[1]) as run:
    calls = [{"n": 1}, {"n": 1}, {"n": 2, "password": "hunter22", "command": "deploy --auth none"}]
    outcomes = [run.call(lookup, each) for each in calls]
    outcomes.append(run.call(lookup, {"n": 3}, tool="refund", wait=0))
print(json.dumps([secondkey_client.__file__, [[each.status, each.result] for each in outcomes]]))
