"""An agent in each framework that can run with or without the gate, and whose model may reuse call ids.

A script is a list of turns, each a list of calls. An empty turn ends the model's reply to a prompt. The model numbers
its own messages, so it finds its place in a history that was trimmed or saved.
"""

import asyncio
import copy

import agents
import pydantic_ai
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from secondkey_client import langgraph as gated_langgraph
from secondkey_client import openai_agents as gated_openai
from secondkey_client import pydantic_ai as gated_pydantic

CONFIG = {"configurable": {"thread_id": "job"}}


class Chat:
    """`gate` is the adapter's options, or None. `told` has the results that the model got after each turn.

    Each step builds a new agent from `saved`, as another process would.
    """

    def __init__(self, script, tools, gate, *, trims=False):
        self.script, self.tools, self.gate, self.trims = script, tools, gate, trims
        self.told, self.saved, self.suspended = [], None, False

    def reply(self, own_texts, results):
        if results:
            self.told.append(results)
        number = int(own_texts[-1]) + 1 if own_texts else 0
        return str(number), self.script[number] if number < len(self.script) else []

    def say(self, prompt="Go."):
        asyncio.run(self.go(prompt))
        return self

    def resume(self):
        return self.say(None)

    def fork(self):
        other = copy.copy(self)
        other.told = []
        return other


class _LangChainModel(BaseChatModel):
    chat: object

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        own = [index for index, each in enumerate(messages) if isinstance(each, AIMessage)]
        results = [each for each in messages[max(own, default=0) :] if isinstance(each, ToolMessage)]
        assert all(each.tool_call_id in str(messages[own[-1]].tool_calls) for each in results)
        text, calls = self.chat.reply([messages[each].text for each in own], [each.content for each in results])
        calls = [{"name": name, "args": arguments, "id": call_id} for name, arguments, call_id in calls]
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text, tool_calls=calls))])


@before_model
def _keep_the_prompt_and_the_last_turn(state, runtime):
    last = max((index for index, each in enumerate(state["messages"]) if isinstance(each, AIMessage)), default=1)
    return {"messages": [RemoveMessage(each.id) for each in state["messages"][1:last]]}


class LangChainChat(Chat):
    def graph(self):
        saver = InMemorySaver()
        if self.saved:
            saver.storage, saver.writes, saver.blobs = copy.deepcopy(self.saved)
        return self.compile(self.gate and gated_langgraph.SecondkeyMiddleware(**self.gate), saver)

    def compile(self, gate, saver):
        middleware = filter(None, [self.trims and _keep_the_prompt_and_the_last_turn, gate])
        return create_agent(_LangChainModel(chat=self), self.tools, middleware=list(middleware), checkpointer=saver)

    async def invoke(self, graph, given):
        return await graph.ainvoke(given, CONFIG)

    async def go(self, prompt):
        graph = self.graph()
        self.suspended = "__interrupt__" in await self.invoke(graph, prompt and {"messages": [("user", prompt)]})
        self.saved = (graph.checkpointer.storage, graph.checkpointer.writes, graph.checkpointer.blobs)

    def should_resume(self, command):
        return gated_langgraph.should_resume(self.graph(), CONFIG, command)


class ToolNodeChat(LangChainChat):
    """A graph made by hand, and run without an event loop."""

    def compile(self, gate, saver):
        def model(state):
            return {"messages": [_LangChainModel(chat=self).invoke(state["messages"])]}

        tools = ToolNode(self.tools, wrap_tool_call=gate and gate.wrap_tool_call)
        graph = StateGraph(MessagesState).add_node(model).add_node("tools", tools).add_edge(START, "model")
        return graph.add_conditional_edges("model", tools_condition).add_edge("tools", "model").compile(saver)

    async def invoke(self, graph, given):
        return await asyncio.to_thread(graph.invoke, given, CONFIG)


class OpenAIChat(Chat):
    """Each prompt is a run of the SDK's, which is given the earlier ones as its input or by `session`."""

    session, items = None, ()

    def agent(self):
        def respond(call):
            own = [index for index, item in enumerate(call.input) if item.get("role") == "assistant"]
            results = [item["output"] for item in call.input[max(own, default=0) :] if "output" in item]
            text, calls = self.reply([call.input[each]["content"][0]["text"] for each in own], results)
            calls = [function_call(*each[:2], call_id=each[2], item_id=f"{text}-{n}") for n, each in enumerate(calls)]
            return [assistant_message(text, item_id=text), *calls]

        tools = [agents.function_tool(each, strict_mode=False) for each in self.tools]
        agent = agents.Agent("clerk", model=ScriptedModel([ModelStep.respond(respond)] * 10), tools=tools)
        return gated_openai.gate(agent, "job", **self.gate) if self.gate else agent

    async def go(self, prompt):
        agent = self.agent()
        if prompt:
            given = [*(() if self.session else self.items), {"role": "user", "content": prompt}]
        else:
            given = await gated_openai.look_again(await agents.RunState.from_string(agent, self.saved))
        result = await agents.Runner.run(agent, given, session=self.session)
        self.suspended, self.items = bool(result.interruptions), result.to_input_list()
        self.saved = result.to_state().to_string() if self.suspended or self.saved else None

    def should_resume(self, command):
        state = asyncio.run(agents.RunState.from_string(self.agent(), self.saved))
        return asyncio.run(gated_openai.should_resume(state, command))


class PydanticChat(Chat):
    output = None

    def messages(self):
        return ModelMessagesTypeAdapter.validate_json(self.saved or "[]")

    async def go(self, prompt):
        def respond(messages, info):
            own = [each.text for each in messages if isinstance(each, ModelResponse)]
            results = [part.model_response_str() for part in messages[-1].parts if isinstance(part, ToolReturnPart)]
            text, calls = self.reply(own, results)
            return ModelResponse([TextPart(text), *(ToolCallPart(*each) for each in calls)])

        capabilities = [
            self.trims and ProcessHistory(lambda messages: [messages[0], *messages[1:][-2:]]),
            self.gate and gated_pydantic.SecondkeyCapability(**self.gate),
        ]
        agent = pydantic_ai.Agent(
            FunctionModel(respond),
            tools=self.tools,
            output_type=[str, pydantic_ai.DeferredToolRequests],
            capabilities=list(filter(None, capabilities)),
        )
        decided = None if prompt else gated_pydantic.look_again(self.output)
        history = self.messages()
        result = await agent.run(prompt, message_history=history, deferred_tool_results=decided, conversation_id="job")
        self.saved, self.output = result.all_messages_json(), result.output
        self.suspended = isinstance(result.output, pydantic_ai.DeferredToolRequests)

    def should_resume(self, command):
        return gated_pydantic.should_resume(self.messages(), self.output, command)
