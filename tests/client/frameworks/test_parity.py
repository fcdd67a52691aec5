"""A call that policy allows behaves as it would without the gate.

Each scripted agent runs twice in the real framework, without and with the adapter. Its effects, and what its model is
told, must agree.
"""

import asyncio
import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal

import agents
import anyio.to_thread
import pydantic_ai
import pytest

from tests.client.frameworks.chats import LangChainChat, OpenAIChat, PydanticChat, ToolNodeChat

pytestmark = pytest.mark.once
ASYNC = [LangChainChat, OpenAIChat, PydanticChat]
EVERY = [*ASYNC, ToolNodeChat]


@pytest.fixture
def acme_keys():
    return {"rules": [{"name": "all", "tools": ["*"], "level": "allow"}]}


@dataclasses.dataclass
class Price:
    amount: Decimal
    message: str


RESULTS = {
    "error": {"exit_code": 1, "log": "password=x " * 5000, "next_page_token": "page-2"},
    "large": "x" * (4 * 2**20 + 1),
    "typed": [Price(Decimal("1.10"), "net"), datetime(2030, 1, 2, tzinfo=UTC), {1: (2, 3)}],
    "controls": "\0é\r\n\x1b[0m",
    "nothing": None,
    "empty": "",
}


class World:
    def __init__(self, kind, gate, pass_time):
        self.kind, self.gate, self.effects = kind, gate, []
        together = threading.Barrier(3, timeout=10)

        def withdraw(amount: int):
            """Take money out, and give the balance."""
            self.effects.append(amount)
            return 100 - sum(self.effects)

        def meet():
            """Return only when three calls run at once."""
            self.effects.append(together.wait())
            return "met"

        def echo(value: object):
            """Give the value back."""
            self.effects.append(repr(value))
            return repr(value)

        def fetch(kind: str):
            """Give an unusual result."""
            self.effects.append(kind)
            return RESULTS[kind]

        async def dawdle():
            """Outlast the grant between two effects."""
            self.effects.append("debit")
            await pass_time()
            self.effects.append("credit")
            return "moved"

        async def delegate(task: str):
            """Have a subagent withdraw, in a conversation of its own."""
            subagent = self.chat([[withdrawal(1)]])
            await asyncio.to_thread(subagent.say, task)
            return str(subagent.told)

        self.tools = [withdraw, meet, echo, fetch, dawdle, delegate]

    def chat(self, script, **options):
        return self.kind(script, self.tools, self.gate, **options)


def withdrawal(amount, call_id="call_0"):
    return ("withdraw", {"amount": amount}, call_id)


def repeated(world):
    return world.chat([[withdrawal(7, call_id)] for call_id in "abc"]).say().told


def parallel(world):
    return world.chat([[("meet", {}, call_id) for call_id in "abc"]]).say().told


def slow(world):
    return world.chat([[("dawdle", {}, "a")]]).say().told


def unusual_results(world):
    return world.chat([[("fetch", {"kind": kind}, kind) for kind in RESULTS]]).say().told


def unusual_arguments(world):
    values = [{"z": 1, "a": 1.0}, 2**60, -0.0, "\0é\r\n", [[], None]]
    return world.chat([[("echo", {"value": value}, f"v{n}") for n, value in enumerate(values)]]).say().told


def one_id_for_every_turn(world):
    return world.chat([[withdrawal(amount)] for amount in (7, 7, 9)]).say().told


def one_id_within_a_turn(world):
    turn = [("meet", {}, "call_0")] * 3 + [("echo", {"value": 1}, "call_0")]
    return world.chat([turn, turn]).say().told


def empty_ids(world):
    return world.chat([[withdrawal(7, "")]] * 2).say().told


def one_id_for_every_prompt(world):
    chat = world.chat([[withdrawal(7)], [], [withdrawal(7)], [], [withdrawal(9)]])
    return chat.say().say().say().told


def one_id_in_a_session(world):
    chat = world.chat([[withdrawal(7)], []] * 3)
    chat.session = agents.SQLiteSession("job")
    try:
        return chat.say().say().say().told
    finally:
        chat.session.close()


def one_id_in_a_trimmed_history(world):
    return world.chat([[withdrawal(7, f"call_{n}")] for n in (0, 0, 1, 0, 0, 1)], trims=True).say().told


def an_id_that_comes_back_after_it_was_trimmed_away(world):
    ids = ["withdraw", "functions.withdraw:0", "call_1", "withdraw", "call_2", "functions.withdraw:0"]
    return world.chat([[withdrawal(7, call_id)] for call_id in ids], trims=True).say().told


def ids_longer_than_the_server_takes(world):
    return world.chat([[withdrawal(7, "x" * 1500 + end)] for end in "12"]).say().told


def one_id_in_separate_conversations(world):
    prompts = {"Take 7.": 7, "Take 7 more.": 7, "Take 9.": 9}
    return [world.chat([[withdrawal(amount)]]).say(prompt).told for prompt, amount in prompts.items()]


def one_id_in_subagents(world):
    tasks = ["Take 1.", "Take 1 more." if world.kind is OpenAIChat else "Take 1."]
    return world.chat([[("delegate", {"task": task}, f"call_{n}")] for n, task in enumerate(tasks)]).say().told


KINDS = {
    repeated: ASYNC,
    parallel: EVERY,
    slow: ASYNC,
    unusual_results: ASYNC,
    unusual_arguments: ASYNC,
    one_id_for_every_turn: EVERY,
    one_id_within_a_turn: [LangChainChat, ToolNodeChat],
    empty_ids: [LangChainChat],
    one_id_for_every_prompt: ASYNC,
    one_id_in_a_session: [OpenAIChat],
    one_id_in_a_trimmed_history: [LangChainChat, PydanticChat],
    an_id_that_comes_back_after_it_was_trimmed_away: [LangChainChat, PydanticChat],
    ids_longer_than_the_server_takes: ASYNC,
    one_id_in_separate_conversations: ASYNC,
    one_id_in_subagents: ASYNC,
}


@pytest.fixture
def worlds(stage, clock):
    async def outlast_the_grant():
        clock.advance(241)
        assert await asyncio.to_thread(lambda: stage.request("a").status) == "unknown"
        # Long enough for the client's first look at a running async tool.
        await asyncio.sleep(0.7)

    def make(kind, **options):
        gate = {"client": stage.client(on_wait=stage.desk.deny), **options}
        return World(kind, None, lambda: asyncio.sleep(0)), World(kind, gate, outlast_the_grant)

    return make


def assert_same(script, ungated, gated):
    expected, told = script(ungated), script(gated)
    # Compared first, as pytest would take minutes to show how two results of 4 MiB differ.
    is_same = told == expected
    assert is_same, f"{str(told)[:500]} != {str(expected)[:500]}"
    assert sorted(gated.effects, key=repr) == sorted(ungated.effects, key=repr)


@pytest.mark.parametrize(
    ("script", "kind"),
    [(script, kind) for script, kinds in KINDS.items() for kind in kinds],
    ids=lambda each: each.__name__,
)
def test_an_agent_does_and_is_told_the_same_through_the_gate(stage, worlds, script, kind):
    ungated, gated = worlds(kind)
    assert_same(script, ungated, gated)
    assert gated.effects
    assert set(stage.statuses().values()) <= {"succeeded", "failed"}

    effects = list(gated.effects)
    script(gated)
    assert gated.effects == effects, "A rerun repeated a call."


@pytest.mark.parametrize("kind", ASYNC)
def test_identical_parallel_calls_all_run_in_an_agent_that_can_suspend(worlds, kind):
    assert_same(parallel, *worlds(kind, suspend=True))


@pytest.mark.parametrize(
    ("script", "kind", "error"),
    [
        (one_id_within_a_turn, OpenAIChat, agents.ModelBehaviorError),
        (one_id_within_a_turn, PydanticChat, pydantic_ai.UnexpectedModelBehavior),
    ],
)
def test_a_reused_id_that_the_framework_refuses_is_refused_alike(worlds, script, kind, error):
    ungated, gated = worlds(kind)
    for world in (ungated, gated):
        with pytest.raises(error):
            script(world)
    assert gated.effects == ungated.effects


def test_a_retry_message_reaches_the_model_whole(worlds):
    def withdraw(amount: int):
        raise pydantic_ai.ModelRetry("Go on from page_token=abc123. " * 200)

    told = [PydanticChat([[withdrawal(7)]], [withdraw], world.gate).say().told for world in worlds(PydanticChat)]
    assert told[0] == told[1] != []


@pytest.mark.parametrize("kind", ASYNC)
def test_a_plain_tool_is_not_claimed_while_it_queues_for_a_thread(stage, kind):
    claimed = []

    def work(number: int):
        """Count the calls that are claimed."""
        claimed.append(list(stage.statuses().values()).count("running"))

    async def on_two_threads():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
        anyio.to_thread.current_default_thread_limiter().total_tokens = 2
        calls = [("work", {"number": number}, f"w{number}") for number in range(8)]
        await kind([calls], [work], {"client": stage.client()}).go("Go.")

    asyncio.run(on_two_threads())
    assert len(claimed) == 8
    assert max(claimed) <= 2
