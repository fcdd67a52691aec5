"""The TypeScript adapters, each in its real framework with a scripted model. One Node process serves them all."""

import json

import pytest

from tests.client.fault_proxy import FOREVER, lose_request
from tests.client.puppets import Puppet, Thrown
from tests.support import typescript
from tests.support.pauses import REASON, paused
from tests.support.ports import eventually

pytestmark = [pytest.mark.once, pytest.mark.timeout(600)]


class Agent:
    """An agent whose model makes the calls of `turns`. `told` in a reply is what the model read, once it is done."""

    def __init__(self, node, framework, turns, gate):
        self._node, self._settings = node, {"framework": framework, "turns": turns, "gate": gate}

    def start(self, step="say", **details):
        return self._node.start("agent", step=step, **{"prompt": "Go.", **self._settings, **details})

    def do(self, step="say", **details):
        return self._node.reply(self.start(step, **details))

    def should_resume(self, state, call_id):
        return self.do("shouldResume", saved=state.saved, resume={"callId": call_id})


def call(tool, call_id, **args):
    return {"id": call_id, "tool": tool, "args": args}


@pytest.fixture(scope="module")
def process():
    node = Puppet(typescript.program("test/agents"))
    yield node
    node.close()


@pytest.fixture
def node(process, desk, proxy, state_home):
    process.do("connect", stateHome=str(state_home), url=proxy.url, token=desk.runner_token, retrySeconds=1)
    process.events.clear()
    return process


@pytest.fixture(params=["ai", "openai-agents", "langgraph", "tool-node"])
def framework(request):
    return request.param


@pytest.fixture
def agent(node, framework):
    def make(*turns, gated=True, **options):
        return Agent(node, framework, list(turns), {"run": "job", **options} if gated else None)

    return make


def by_call_id(desk):
    return {each["call_id"]: desk.get(each["id"]) for each in desk.requests()}


def statuses(desk):
    return {each["call_id"]: each["status"] for each in desk.requests()}


def test_allowed_calls_run_and_answer_as_without_the_gate_and_a_rerun_replays_them(agent, node, desk):
    turns = [call("lookup", "a", n=1), call("lookup", "b", n=1)], [call("lookup", "c", text="é", exit_code=1)]
    ungated = agent(*turns, gated=False).do()
    assert (len(ungated.told), len(node.ran), desk.requests()) == (3, 3, [])
    assert agent(*turns).do().told == ungated.told
    assert node.ran[3:] == node.ran[:3]
    assert (agent(*turns).do().told, len(node.ran)) == (ungated.told, 6)
    assert statuses(desk) == {"a": "succeeded", "b": "succeeded", "c": "failed"}


def test_parallel_calls_wait_in_place_and_each_gets_its_own_decision(agent, node, desk):
    waiting = agent([call("refund", name, n=n) for n, name in enumerate("abc")] + [call("banned", "d")]).start()
    eventually(lambda: len(node.seen("waits")) == 3 and len(desk.requests()) == 4)
    requests = by_call_id(desk)
    assert node.ran == []
    desk.edit(requests["c"], {"n": 30})
    desk.approve(requests["c"])
    desk.deny(requests["b"], "Too much.")
    desk.approve(requests["a"])
    approved, denied, edited, banned = node.reply(waiting).told
    assert (json.loads(approved), "Too much." in denied, requests["d"].message in banned) == ({"n": 0}, True, True)
    assert "30" in edited
    assert "A reviewer edited this call" in edited
    assert sorted(each["n"] for each in node.ran) == [0, 30]


def test_a_suspended_state_that_is_resumed_twice_at_once_runs_its_tool_once(agent, node, desk):
    suspending = agent([call("lookup", "a", n=0), call("refund", "b", n=1), call("refund", "c", n=2)], suspend=True)
    state = suspending.do()
    requests = by_call_id(desk)
    assert (state.told, node.ran, desk.run(requests["b"].run).resumable) == (None, [{"n": 0}], True)
    desk.deny(requests["c"], "Too much.")
    assert suspending.should_resume(state, "c")
    state = suspending.do("resume", saved=state.saved)
    assert (state.told, node.ran) == (None, [{"n": 0}])
    desk.approve(requests["b"])
    assert suspending.should_resume(state, "b")
    first, second = map(node.reply, [suspending.start("resume", saved=state.saved) for _ in range(2)])
    assert (first.told, node.ran) == (second.told, [{"n": 0}, {"n": 1}])
    assert sorted("Too much." in each for each in first.told) == [False, False, True]
    assert not suspending.should_resume(first, "b")
    with pytest.raises(Thrown, match="NotSuspended"):
        suspending.should_resume(first, "later")


def test_the_frameworks_own_approval_releases_nothing(agent, node, desk, proxy, framework):
    suspending = agent([call("refund", "a", n=1)], suspend=True)
    state = suspending.do()
    forced = suspending.start("force", saved=state.saved)
    if framework in ("ai", "openai-agents"):  # these cannot suspend from inside a tool, so the call waits in place
        eventually(lambda: proxy.count("wait"))
        desk.deny(desk.await_pending(), "Too much.")
        assert "Too much." in node.reply(forced).told[0]
    else:
        assert node.reply(forced).told is None
    assert node.ran == []


def test_a_tools_exception_is_recorded_as_one_and_masked(agent, node, desk):
    calls = [call("lookup", "a", does="throw"), call("lookup", "b", does="time out"), call("lookup", "c", id=2.0**60)]
    failed, unknown, rounded = agent(calls).do().told
    assert statuses(desk) == {"a": "failed", "b": "unknown"}
    assert (by_call_id(desk)["b"].message in unknown, "hunter2" in failed, "2^53" in rounded) == (True, False, True)
    assert "hunter2" not in "".join(agent(calls).do().told)
    assert len(node.ran) == 2
    (huge,) = agent([call("lookup", "d", id=1.5e22)]).do().told
    assert ("2^53" in huge, len(node.ran)) == (True, 2)


def test_a_model_that_reuses_an_id_gets_each_call_run(agent, node, desk, framework):
    one = [call("lookup", "call_0", n=1)]
    state = agent(one).do()
    agent(one).do(prompt="Another conversation.")
    assert len(node.ran) == 2
    if framework == "tool-node":  # a ToolNode skips a call whose id has been answered
        return
    state = agent(one).do(prompt="Again.", saved=state.saved, inOrder=True)
    assert (len(node.ran), len(desk.requests())) == (3, 3)

    asked = agent([call("refund", "call_0", n=2)], suspend=True).do(prompt="More.", saved=state.saved, inOrder=True)
    desk.approve(request := desk.await_pending())
    suspending = agent(suspend=True)
    with pytest.raises(Thrown, match="NotSuspended"):
        suspending.should_resume(state, request.call_id)
    assert suspending.should_resume(asked, request.call_id)
    done = suspending.do("resume", saved=asked.saved)
    assert (node.ran[3:], len(desk.requests())) == ([{"n": 2}], 4)
    assert not suspending.should_resume(done, request.call_id)


@pytest.mark.parametrize("framework", ["ai", "openai-agents"])
@pytest.mark.parametrize("args", [{}, {"does": "throw"}], ids=["returns", "throws"])
def test_a_reused_id_in_a_trimmed_history_runs_each_time_but_not_on_a_retry(agent, node, desk, args):
    asking = agent([call("lookup", "call_0", **args)])
    saved = [asking.do().saved]
    for _ in range(4):
        saved.append(asking.do(saved=saved[-1], inOrder=True, trims=True).saved)
    assert len(node.ran) == 5
    asking.do(saved=saved[-2], inOrder=True, trims=True)
    asking.do(saved=asking.do().saved, inOrder=True, trims=True)  # a rerun from the start
    assert len(node.ran) == 5
    asking.do(prompt="Another conversation.")
    assert len(node.ran) == 6

    reviewed = agent([call("refund", "call_0", n=2)], suspend=True)
    asked = reviewed.do(saved=saved[-1], inOrder=True, trims=True)
    desk.approve(request := desk.await_pending())
    assert reviewed.should_resume(asked, request.call_id)
    for _ in range(2):
        agent(suspend=True).do("resume", saved=asked.saved)
    assert (node.ran[6:], len(desk.requests())) == ([{"n": 2}], 7)


@pytest.mark.parametrize("framework", ["ai", "openai-agents"])
def test_a_reused_id_runs_although_its_last_use_has_been_trimmed_away(agent, node):
    saved = [agent([call("lookup", "call_0")]).do().saved]
    for number in (1, 0, 1, 0, 1):
        asking = agent([call("lookup", f"call_{number}")])
        saved.append(asking.do(saved=saved[-1], inOrder=True, trims=True).saved)
    asking.do(saved=saved[-2], inOrder=True, trims=True)  # a retry
    assert len(node.ran) == 6


@pytest.mark.parametrize("framework", ["ai", "openai-agents"])
def test_a_rerun_that_takes_another_way_to_the_same_call_does_not_repeat_it(agent, node):
    for first in "ab":
        saved = agent([call("lookup", first, way=first)]).do().saved
        agent([call("lookup", "last")]).do(saved=saved, inOrder=True)
    assert node.ran == [{"way": "a"}, {}, {"way": "b"}]


@pytest.mark.parametrize("framework", ["ai", "langgraph", "tool-node"])  # the OpenAI SDK refuses such a turn
def test_calls_that_share_an_id_in_one_turn_each_run_as_without_the_gate(agent, node):
    turn = [call("lookup", "call_0", n=n) for n in (1, 2, 2)]
    ungated = agent(turn, gated=False).do()
    assert (agent(turn).do().told, len(node.ran)) == (ungated.told, 6)
    assert (agent(turn).do().told, len(node.ran)) == (ungated.told, 6)


@pytest.mark.parametrize("framework", ["tool-node"])
def test_a_tool_that_the_model_made_up_is_answered_as_without_the_gate(agent):
    turn = [call("invented", "a")]
    (told,) = agent(turn).do().told
    assert [told] == agent(turn, gated=False).do().told


def test_an_outage_stops_the_agent_and_an_abort_stops_its_tool(agent, node, desk, proxy):
    proxy.spoil("submit", lose_request, times=FOREVER)
    with pytest.raises(Thrown, match="gave no answer"):
        agent([call("lookup", "a")]).do()
    proxy.heal()
    assert node.ran == []
    running = agent([call("lookup", "b", does="hold")]).start()
    eventually(lambda: node.ran)
    node.do("abort", call=running)
    eventually(lambda: statuses(desk) == {"b": "unknown"})


def test_a_pause_refuses_a_new_call_and_keeps_an_approval(agent, node, acme, desk, proxy):
    suspending = agent([call("refund", "a", n=1)], suspend=True)
    state = suspending.do()
    waiting = agent([call("refund", "b", n=2)], run="in place").start()
    eventually(lambda: len(node.seen("waits")) == 2)
    with paused(acme):
        for request in by_call_id(desk).values():
            desk.approve(request)
        eventually(lambda: proxy.count("claim"))
        assert REASON in agent([call("lookup", "c")]).do().told[0]
        with pytest.raises(Thrown, match=REASON):
            suspending.do("resume", saved=state.saved)
        assert node.ran == []
    assert suspending.do("resume", saved=state.saved).told == ['{"n":1}']
    assert node.reply(waiting).told == ['{"n":2}']


@pytest.mark.parametrize("framework", ["ai", "openai-agents", "langgraph"])
def test_a_tool_that_the_run_may_not_call_is_hidden(agent):
    assert agent(tools=["look*", "r*f*d"]).do().offered == ["lookup", "refund"]


PARTICULARS = {
    "a streaming tool keeps its preliminary results": ["succeeded"],
    "a step that sees only the last turn runs a reused id": ["succeeded"] * 8,
    "a tool gets the types that its schema gives": ["succeeded"],
    "the application's own approval is left to it": [],
    "an agent that is a tool goes on after its own interruption": ["succeeded", "succeeded"],
    "an exception that the SDK hides is never a success": ["unknown", "unknown"],
    "input that the SDK refuses is a failure that did not run": ["failed"],
    "a tool's own time limit leaves its call unknown": ["unknown"],
    "handoffs and clones stay behind the gate": ["denied", "denied"],
    "an MCP server's tools are gated": ["denied", "succeeded"],
    "an MCP server's error is a failure, and reaches the model as it is": ["failed", "failed"],
    "an exception that an inner agent gets over does not fail the call that it runs in": ["succeeded"],
    "an agent suspends inside a larger graph": ["pending"],
    "a later middleware cannot change what was granted": ["failed"],
    "a tool can interrupt, and its command replays": ["succeeded", "failed"],
}


@pytest.mark.parametrize("name", PARTICULARS)
def test_what_is_particular_to_one_framework(node, desk, name):
    """The cases, with their own assertions, are in client-ts/test/particulars.ts."""
    node.do("particular", name=name)
    assert list(statuses(desk).values()) == PARTICULARS[name]
