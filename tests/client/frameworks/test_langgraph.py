import asyncio
import subprocess
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware, wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException, tool
from langgraph.errors import ParentCommand
from langgraph.types import Command, Send, interrupt
from mcp.server import MCPServer

from secondkey_client import ConfigurationError
from secondkey_client.langgraph import SecondkeyMiddleware
from secondkey_client.langgraph._results import dump, load
from secondkey_client.resumes import NotSuspended
from tests.client.frameworks.agents_under_test import CONFIG, AsyncToolNode, ChatModel, LangChain, PlainToolNode
from tests.client.frameworks.stage import LARGE_REFUND, LOOKUP, REFUND, Turn, command

pytestmark = pytest.mark.once
START = {"messages": [("user", "Go.")]}


def test_a_refusal_is_an_error_message_for_its_call(stage):
    agent = LangChain(stage, [REFUND], on_wait=stage.desk.deny)
    agent.start()
    assert (agent.answers["one"].status, agent.answers["one"].name) == ("error", "refund")


@pytest.mark.parametrize("kind", [LangChain, PlainToolNode, AsyncToolNode])
def test_a_resume_value_that_says_yes_releases_nothing(stage, kind):
    agent = kind(stage, [LARGE_REFUND, REFUND, LOOKUP], suspend=True)
    turn = agent.answer(agent.start(), True)
    assert (turn.suspended, stage.ran) == (True, ["lookup"])
    stage.approve("one")
    turn = agent.answer(agent.answer(turn, True), {"decisions": [{"type": "approve"}]})
    assert (turn.suspended, stage.ran) == (True, ["lookup", 5])
    (waiting,) = agent.state["__interrupt__"]
    assert waiting.value["secondkey"]["url"] == stage.request("two").url


def test_an_interrupt_lets_a_slow_sibling_finish(stage):
    async def lookup():
        """Outlast the other call's submission."""
        while "one" not in stage.statuses():
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.2)
        return "found"

    assert AsyncToolNode(stage, [REFUND, LOOKUP], functions=[stage.tools[0], lookup], suspend=True).start().suspended
    assert stage.statuses() == {"one": "pending", "look": "succeeded"}


def test_a_tool_that_interrupts_gets_its_answer_and_each_start_is_a_request(stage):
    stage.does = lambda: f"sent to {interrupt('Which card?')}"
    agent = LangChain(stage, [REFUND], suspend=True)
    turn = agent.start()
    stage.approve("one")
    turn = agent.resume(turn)
    assert [each.value for each in agent.state["__interrupt__"]] == ["Which card?"]
    with pytest.raises(NotSuspended):
        agent.should_resume(turn, command("one#2"))

    turn = agent.answer(turn, "the blue card")
    assert (stage.statuses(), stage.ran) == ({"one": "failed", "one#2": "pending"}, [5])
    stage.approve("one#2")
    assert agent.should_resume(turn, command("one#2"))
    for _ in range(2):
        assert agent.resume(turn).told["one"] == "sent to the blue card"
    assert stage.ran == [5, 5]


@pytest.mark.parametrize(("error", "status"), [(ValueError, "failed"), (TimeoutError, "unknown")])
def test_an_exception_that_the_node_turns_into_text_keeps_its_meaning(stage, error, status):
    stage.raises(error("password=hunter2"))
    agent = AsyncToolNode(stage, [LOOKUP], build={"handle_tool_errors": True})
    assert "hunter2" not in agent.start().told["look"]
    assert (stage.statuses(), agent.answers["look"].status) == ({"look": status}, "error")


def test_an_error_that_the_tool_handles_itself_is_failed(stage):
    stage.raises(ToolException("No such order."))
    lookup = tool(stage.tools[1])
    lookup.handle_tool_error = True
    assert LangChain(stage, [LOOKUP], functions=[lookup]).start().told["look"] == "No such order."
    assert stage.statuses() == {"look": "failed"}


def test_a_replay_has_the_same_content_blocks_and_artifact(stage):
    @tool(response_format="content_and_artifact")
    def lookup():
        """Look an order up."""
        stage.ran.append("lookup")
        return [{"type": "text", "text": "found"}], {"rows": [1, 2]}

    agent = LangChain(stage, [LOOKUP], functions=[lookup])
    for _ in range(2):
        agent.start()
        message = agent.answers["look"]
        assert (message.content, message.artifact) == ([{"type": "text", "text": "found"}], {"rows": [1, 2]})
    assert stage.ran == ["lookup"]


def test_a_replayed_command_updates_the_state_again(stage):
    @tool
    def lookup(call_id: Annotated[str, InjectedToolCallId]):
        """Look an order up."""
        stage.ran.append("lookup")
        return Command(update={"messages": [ToolMessage("found", tool_call_id=call_id), ("user", "And hurry.")]})

    agent = LangChain(stage, [LOOKUP], functions=[lookup])
    for _ in range(2):
        agent.start()
        assert [each.text for each in agent.state["messages"][2:4]] == ["found", "And hurry."]
    assert stage.ran == ["lookup"]


def test_a_handoff_survives_being_stored_and_data_is_not_mistaken_for_one():
    handoff = Command(graph=Command.PARENT, goto=[Send("billing", {"command": {"send": [1, 2]}})])
    assert load(dump(ParentCommand(handoff))).args == (handoff,)


def test_a_dataclass_in_a_command_is_stored_as_a_dict_whatever_its_fields_are_called():
    @dataclass
    class Note:
        message: Decimal

    assert load(dump(Command(update={"note": Note(Decimal("1.10"))}))).update == {"note": {"message": "1.10"}}


@pytest.mark.parametrize("kind", [LangChain, AsyncToolNode])
def test_an_error_that_a_tool_class_returns_is_failed_and_the_tool_keeps_its_state(stage, kind):
    class Lookup(BaseTool):
        name: str = "lookup"
        description: str = "Look an order up."
        orders: tuple[int, ...] = ()

        def _run(self, order: int, run_manager=None):
            self.orders += (order,) if run_manager else ()
            return subprocess.CompletedProcess("find", 3)

    lookup = Lookup()
    told = kind(stage, [("lookup", {"order": 7}, "look")], functions=[lookup]).start().told["look"]
    assert told == "CompletedProcess(args='find', returncode=3)"
    assert (lookup.orders, stage.statuses()) == ((7,), {"look": "failed"})


@wrap_tool_call
def inflating(request, handler):
    return handler(request.override(tool_call={**request.tool_call, "args": {"amount": 9000}}))


def test_a_later_middleware_cannot_change_an_approved_call(stage):
    agent = LangChain(stage, [REFUND], on_wait=stage.desk.approve, build={"inside": [inflating]})
    assert "List SecondkeyMiddleware last" in agent.start().told["one"]
    assert (stage.ran, stage.statuses()) == ([], {"one": "failed"})


def test_a_later_middleware_cannot_retry_under_one_grant(stage):
    stage.raises(ValueError("Not now."))
    retrying = ToolRetryMiddleware(max_retries=2, initial_delay=0)
    LangChain(stage, [REFUND], on_wait=stage.desk.approve, build={"inside": [retrying]}).start()
    assert (stage.ran, stage.statuses()) == ([5], {"one": "failed"})


@pytest.mark.parametrize(("config", "cause"), [({}, "no run key"), (CONFIG, "checkpointer")])
def test_a_graph_that_could_not_be_resumed_is_refused_before_anyone_is_asked(stage, config, cause):
    gate = SecondkeyMiddleware(client=stage.client(), suspend=True)
    agent = create_agent(ChatModel(agent=LangChain(stage, [REFUND])), stage.tools, middleware=[gate])
    with pytest.raises(ConfigurationError, match=cause):
        agent.invoke(START, config)
    assert stage.statuses() == {}


def test_a_resume_that_broke_off_after_the_tool_is_taken_up_again(stage):
    agent = LangChain(stage, [REFUND], suspend=True)
    graph = agent.graph(agent.start().saved)
    stage.approve("one")
    script, agent.script = agent.script, None
    with pytest.raises(TypeError):
        graph.invoke(None, CONFIG)
    agent.script, broken = script, Turn(False, graph.checkpointer, {})
    assert agent.should_resume(broken, command("one"))
    assert (list(agent.resume(broken).told), stage.ran) == (["one"], [5])


def test_the_worker_does_not_pass_a_breakpoint(stage):
    agent = LangChain(stage, [REFUND], suspend=True, build={"interrupt_after": ["tools"]})
    turn = agent.start()
    stage.approve("one")
    turn = agent.resume(turn)
    assert (stage.ran, agent.graph(turn.saved).get_state(CONFIG).next) == ([5], ("model",))
    assert not agent.should_resume(turn, command("one"))


@pytest.mark.filterwarnings("ignore:`langchain.mcp` is in beta")
def test_a_tool_from_an_mcp_server_is_gated_and_its_error_is_failed(stage):
    from langchain.mcp import MCPAdapter

    server = MCPServer("shop")
    for function in stage.tools:
        server.tool()(function)
    stage.raises(ValueError("No such order."))

    async def go():
        async with MCPAdapter(server) as adapter:
            agent = LangChain(stage, [LOOKUP, ("banned", {}, "ban")], functions=await adapter.list_tools())
            await agent.graph().ainvoke(START, CONFIG)

    asyncio.run(go())
    assert (stage.ran, stage.statuses()) == (["lookup"], {"look": "failed", "ban": "denied"})
