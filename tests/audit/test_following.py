"""Polling the sealed log with a cursor."""

from audit import sealing
from tests.support.api import Api


def test_polls_add_up_to_the_log_and_an_idle_log_stops_growing(acme):
    def poll(**query):
        headers = {"Authorization": f"Bearer {token}"}
        return Api._http.get(f"{acme.url}/api/v1/audit/events.jsonl", params=query, headers=headers)

    token, copy, after, batches = acme.au.token, b"", 0, []
    for step in range(5):
        if step < 2:
            acme.agent.ask()
        sealing.checkpoint(acme.workspace.id)
        answer = poll(after=after)
        copy, after = copy + answer.content, int(answer.headers["Secondkey-Log-Size"])
        batches.append(len(answer.content.splitlines()))
    assert batches[1:] == [3, 1, 0, 0]
    exports = [each["data"].get("after") for each in acme.events() if each["event"] == "audit.exported"]
    assert exports == [None, batches[0]]
    assert (copy, len(copy.splitlines())) == (poll().content, after)
    assert poll(after=2, size=4).content.splitlines() == copy.splitlines()[2:4]
    beyond = poll(after=10**30)
    assert (beyond.status_code, beyond.content, beyond.headers["Secondkey-Log-Size"]) == (200, b"", str(after))
    assert [poll(after=each).json()["field"] for each in (-1, "x")] == ["after", "after"]
