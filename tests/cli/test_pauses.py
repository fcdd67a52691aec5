import uuid

import pytest

pytestmark = pytest.mark.once


def test_pause_prints_the_id_alone_and_unpause_says_what_is_still_in_force(secondkey, acme):
    whole = secondkey("pause", "--reason", "Bad\x1b[2J deploy").stdout
    narrow = secondkey("pause", "--workspace", "acme", "--runner", "other", "--tool", "crm.*", "--reason", "Leak.")
    assert [whole, narrow.stdout] == [f"{each['id']}\n" for each in acme.vi.get("/pauses").results]
    assert "by someone at the command line" in acme.agent.ask().detail
    assert "all calls, by someone at the command line: Bad\\x1b[2J deploy\n" in secondkey("pauses").stdout
    assert acme.bo.post(f"/pauses/{whole.strip()}/lift").problem == (403, "forbidden")

    lifted = secondkey("unpause", whole.strip())
    assert (lifted.returncode, f"Still in force: {narrow.stdout.strip()}" in lifted.stdout) == (0, True)
    assert [acme.agent.ask("crm.export").http, acme.other.ask("crm.export").http] == [201, 423]


def test_a_mistake_is_named_and_pauses_nothing(secondkey, acme, globex):
    for words, said in [
        (["pause", "--reason", "Why."], "which workspace"),
        (["pause", "--workspace", "acme", "--reason", " "], "must say why"),
        (["pause", "--workspace", "acme", "--reason", "Why.", "--runner", ""], "agent, other"),
        (["pause", "--workspace", "acme", "--reason", "Why.", "--tool", ""], "wildcard"),
        (["unpause", uuid.uuid4()], "There is no pause"),
    ]:
        done = secondkey(*words)
        assert (done.returncode, done.stdout, said in done.stderr) == (1, "", True), done
    assert secondkey("pauses").stdout == ""
