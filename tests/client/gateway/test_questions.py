"""What an upstream sends during a call: questions, log messages and changes of resources."""

import json
from functools import partial

import anyio
import pytest
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ResourceUpdated

from tests.client.gateway.rig import OTHER_KEY, RULES, Scripted, before_2026, fields, refusal, served, text
from tests.client.gateway.test_service import Raw
from tests.support.ports import eventually

pytestmark = [pytest.mark.once, pytest.mark.filterwarnings("ignore::mcp.shared.exceptions.MCPDeprecationWarning")]

SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}}
FORM = {"method": "elicitation/create", "params": {"message": "Who?", "requestedSchema": SCHEMA}}
SAID = {"role": "user", "content": {"type": "text", "text": "Hello"}}
SAMPLE = {"method": "sampling/createMessage", "params": {"messages": [SAID], "maxTokens": 9}}
ROOTS = {"method": "roots/list"}
FAILED = ("failed", "tool_execution_failed")
COMPLETE = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
TWO_KEYS = [
    {"name": "first", "key_env": "FIRST_KEY", "token_env": "FIRST_TOKEN"},
    {"name": "second", "key_env": "SECOND_KEY", "token_env": "SECOND_TOKEN"},
]


class Person:
    """The callbacks of a client that can answer anything."""

    def __init__(self, name):
        self.name, self.asked, self.is_away = name, [], False
        self.options = {
            "elicitation_callback": self.elicit,
            "sampling_callback": self.sample,
            "list_roots_callback": self.roots,
        }

    async def elicit(self, context, params):
        self.asked.append(params.message)
        if self.is_away:
            await anyio.sleep_forever()
        return accepted(self.name)

    async def sample(self, context, params):
        self.asked.append(params.messages[0].content.text)
        return types.CreateMessageResult(role="assistant", content=types.TextContent(text=self.name), model="m")

    async def roots(self, context):
        self.asked.append("roots")
        return types.ListRootsResult(roots=[types.Root(uri="file:///")])


def accepted(name):
    return types.ElicitResult(action="accept", content={"name": name})


def story(rig, result):
    return [each["event"].partition(".")[2] for each in rig.acme.events({"id": fields(result)["id"]})]


def logs(agent):
    return [each.data for each in agent.notices if isinstance(each, types.LoggingMessageNotificationParams)]


def changes(agent):
    return [each.uri for each in agent.notices if isinstance(each, types.ResourceUpdatedNotificationParams)]


@pytest.fixture
def desk():
    """An upstream on the real SDK, at two addresses: one speaks 2026-07-28, and the other only earlier revisions."""
    rounds, bus = [], InMemorySubscriptionBus()

    async def list_tools(context, params):
        return COMPLETE | {
            "tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("refund", "lookup")]
        }

    async def call_tool(context, params):
        await context.session.send_log_message(
            "info", params.arguments.get("log"), related_request_id=context.request_id
        )
        if "change" in params.arguments:
            await bus.publish(ResourceUpdated(params.arguments["change"]))
        if context.protocol_version != "2026-07-28":
            answer = await context.session.elicit(params.arguments["log"], SCHEMA, context.request_id)
            return {"content": [{"type": "text", "text": answer.content["name"]}]}
        rounds.append(context.params)
        step, questions = int(params.request_state or 0), params.arguments.get("ask", [])
        if step < len(questions):
            return {
                "resultType": "input_required",
                "inputRequests": {"q": questions[step]},
                "requestState": f"{step + 1}",
            }
        return COMPLETE | {"content": [{"type": "text", "text": json.dumps(context.params.get("inputResponses"))}]}

    async def list_resources(context, params):
        return COMPLETE | {"resources": [{"name": "form", "uri": "desk://form"}]}

    async def read_resource(context, params):
        if not params.input_responses:
            return {"resultType": "input_required", "inputRequests": {"q": FORM}}
        return COMPLETE | {"contents": [{"uri": params.uri, "text": params.input_responses["q"].content["name"]}]}

    app = Server(
        "desk",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_read_resource=read_resource,
        on_subscriptions_listen=ListenHandler(bus),
    ).streamable_http_app()

    async def both(scope, receive, send):
        await (before_2026(app) if scope.get("query_string") == b"old" else app)(scope, receive, send)

    with served(both) as url:
        yield url, rounds


def test_input_required_goes_on_under_one_claim_with_the_granted_arguments_once_for_each_question(rig, desk):
    (url, rounds), ada = desk, Person("Ada")
    rig.environ["SECOND_TOKEN"] = rig.acme.other.token
    rig.acme.apply(rules=[*RULES, {"name": "edits", "tools": ["new__refund"], "level": "review", "editable": True}])
    rig.serve(upstreams=[{"name": "new", "url": url}, {"name": "old", "url": f"{url}?old"}], keys=TWO_KEYS)
    agent, stranger = rig.http(**ada.options), rig.http(OTHER_KEY, **ada.options)
    asked = {"ask": [FORM, FORM], "amount": 100}

    def send(session=agent, arguments=asked, **more):
        call = partial(session.client.session.call_tool, "new__refund", arguments, allow_input_required=True, **more)
        return rig.portal.start_task_soon(call)

    waiting = send(input_responses={"q": accepted("unasked")})
    request = rig.pending()
    assert rig.acme.bo.act(request, "edit", digest=request.digest, arguments=asked | {"amount": 5}).edited
    rig.approve()
    first = waiting.result()
    assert (first.input_requests["q"].params.message, rig.status(request)) == ("Who?", "running")
    reply = {"request_state": first.request_state, "input_responses": {"q": accepted("Ada"), "x": accepted("extra")}}
    for attempt in (
        lambda: send(stranger, **reply),
        lambda: send(arguments=asked | {"amount": 999}, **reply),
        lambda: send(request_state=first.request_state),
        lambda: send(**reply | {"request_state": "1"}),
    ):
        with pytest.raises(MCPError):
            attempt().result()
    assert len(rounds) == 1
    second = send(**reply).result()
    done = send(request_state=second.request_state, input_responses={"q": accepted("Bo")}).result()
    with pytest.raises(MCPError):
        send(**reply).result()

    assert [each["arguments"]["amount"] for each in rounds] == [5, 5, 5]
    assert len({each["_meta"]["secondkey/idempotency_key"] for each in rounds}) == 1
    answers = [
        {name: one["content"]["name"] for name, one in each.get("inputResponses", {}).items()} for each in rounds
    ]
    assert answers == [{}, {"q": "Ada"}, {"q": "Bo"}]
    assert set(rounds[0]["_meta"][types.CLIENT_CAPABILITIES_META_KEY]) == {"elicitation", "sampling"}
    assert story(rig, done)[-4:] == ["running", "continued", "continued", "succeeded"]
    assert (fields(done)["replayed"], len(rig.requests())) == (False, 1)

    older = rig.http(mode="legacy", **ada.options)
    assert json.loads(text(older.call_tool("new__lookup", {"ask": [FORM, SAMPLE]})))["q"]["content"]["text"] == "Ada"
    assert [each.read_resource("desk://form").contents[0].text for each in (agent, older)] == ["Ada", "Ada"]
    assert refusal_of(agent.call_tool("new__lookup", {"ask": [ROOTS]})) == FAILED
    assert refusal_of(rig.http().call_tool("new__lookup", {"ask": [FORM]})) == FAILED
    assert (rounds[-1]["_meta"][types.CLIENT_CAPABILITIES_META_KEY], "roots" in ada.asked) == ({}, False)

    # Over HTTP, each message comes on the stream of its own call, so calls of two keys can ask at once.
    away, bo = Person("Away"), Person("Bo")
    away.is_away = True
    slow, quick = rig.http(mode="legacy", **away.options), rig.http(OTHER_KEY, log_level="info", **bo.options)
    open_call = slow.start("old__lookup", {"log": "first's"})
    eventually(lambda: away.asked)
    assert text(quick.call_tool("old__lookup", {"log": "second's"})) == "Bo"
    quick.call_tool("new__lookup", {"log": "new"})
    assert (away.asked, bo.asked) == (["first's"], ["second's"])
    eventually(lambda: (logs(slow), logs(quick)) == (["first's"], ["second's", "new"]))
    open_call.cancel()
    eventually(lambda: {each["status"] for each in rig.requests()} == {"succeeded", "failed"})
    assert logs(agent) == []

    async def hear_of_a_change():
        async with agent.client.listen(resource_subscriptions=["desk://form"]) as events:
            await agent.client.call_tool("new__lookup", {"change": "desk://form"})
            return await anext(events)

    assert rig.portal.call(hear_of_a_change) == ResourceUpdated("desk://form")


def refusal_of(result):
    assert result.is_error
    return fields(result)["status"], fields(result)["code"]


def test_what_a_shared_stdio_server_sends_reaches_only_the_one_caller_that_can_own_it(rig):
    rig.environ["SECOND_TOKEN"] = rig.acme.other.token
    rig.upstream.switch("library")
    service = rig.serve(keys=TWO_KEYS)
    ada, bo = Person("Ada"), Person("Bo")
    first, second = rig.http(mode="legacy", **ada.options), rig.http(OTHER_KEY, mode="legacy", **bo.options)

    first.set_logging_level("warning")
    first.call_tool("lookup", {"log": ["info", "error"]})
    eventually(lambda: logs(first) == ["error of 1"])
    answered = first.call_tool("lookup", {"ask": FORM})
    assert json.loads(text(answered)) == {"action": "accept", "content": {"name": "Ada"}}
    assert story(rig, answered)[-3:] == ["running", "continued", "succeeded"]
    modern = rig.http(**ada.options)
    assert json.loads(text(modern.call_tool("lookup", {"ask": SAMPLE})))["content"]["text"] == "Ada"
    assert refusal(first.call_tool("lookup", {"ask": ROOTS})) == FAILED

    # With two calls in flight, nothing says whose a question is.
    blocked = first.start("lookup", {"block": True})
    eventually(lambda: rig.upstream.calls[-1]["arguments"].get("block"))
    assert refusal(modern.call_tool("lookup", {"ask": FORM})) == FAILED
    rig.upstream.switch("release")
    assert fields(blocked.result())["status"] == "succeeded"

    # What a call sends after it has returned arrives while another key's call is the only one in flight.
    first.call_tool("lookup", {"leave": {"ask": FORM, "log": ["error"]}})
    assert refusal(second.call_tool("lookup", {})) == FAILED
    second.call_tool("lookup", {"leave": {"ask": SAMPLE, "log": ["error"]}})
    assert refusal(first.call_tool("lookup", {})) == FAILED
    assert (ada.asked, bo.asked, logs(first), logs(second)) == (["Who?", "Hello"], [], ["error of 1"], [])
    assert "it could be another key's" in rig.log.read_text()

    notes, memo = "upstream://notes", "upstream://memo"
    for agent, uri in [(first, notes), (first, notes), (second, notes), (second, memo)]:
        agent.subscribe_resource(uri)
    first.call_tool("lookup", {"change": [memo, notes]})
    eventually(lambda: changes(first) == [notes] and sorted(changes(second)) == [memo, notes])
    raw = Raw(rig.url)
    for method in ("resources/subscribe", "resources/unsubscribe"):
        # The TypeScript client refuses an empty result that has any field.
        assert json.load(raw.send(method, uri=notes).getresponse())["result"] == {}
    first.unsubscribe_resource(notes)
    second.unsubscribe_resource(memo)
    sent = [f"resources/subscribe {notes}", f"resources/subscribe {memo}", f"resources/unsubscribe {memo}"]
    eventually(lambda: rig.upstream.settings == ["logging/setLevel debug", *sent])

    def restart_server(agent):
        rig.upstream.kill()
        eventually(lambda: not agent.call_tool("lookup", {}).is_error)

    # A renewed subscription is a use of the new connection, and may be any key's.
    restart_server(first)
    eventually(lambda: rig.upstream.settings.count(f"resources/subscribe {notes}") == 2)
    assert refusal(first.call_tool("lookup", {"ask": FORM})) == FAILED
    rig.acme.apply(rules=RULES, runners=[{"name": "agent", "tools": ["lookup"]}, {"name": "other", "tools": ["*"]}])
    with pytest.raises(MCPError, match="resources/read"):
        first.subscribe_resource(notes)
    second.close()
    eventually(lambda: rig.upstream.settings[-1] == f"resources/unsubscribe {notes}")

    # A key's own subscription leaves it the only user. Another key's does not.
    third = rig.http(OTHER_KEY, mode="legacy", **bo.options)
    restart_server(third)
    third.subscribe_resource(memo)
    assert "Bo" in text(third.call_tool("lookup", {"ask": FORM}))
    third.unsubscribe_resource(memo)
    restart_server(first)
    third.subscribe_resource(memo)
    assert refusal(first.call_tool("lookup", {"ask": FORM, "log": ["error"]})) == FAILED
    third.unsubscribe_resource(memo)

    # The server may ignore a cancellation, and ask on behalf of the cancelled call.
    restart_server(first)
    rig.upstream.switch("release", on=False)
    blocked = first.start("lookup", {"block": "again"})
    eventually(lambda: rig.upstream.calls[-1]["arguments"].get("block") == "again")
    rig.acme.agent.act(rig.requests()[0], "cancel")
    assert fields(blocked.result())["status"] == "unknown"
    assert refusal(first.call_tool("lookup", {"ask": FORM})) == FAILED
    assert (ada.asked, logs(first)) == (["Who?", "Hello"], ["error of 1"])

    # A shutdown refuses the open question, so its call has a known outcome.
    restart_server(first)
    ask = partial(modern.client.session.call_tool, "lookup", {"ask": FORM}, allow_input_required=True)
    assert rig.portal.call(ask).input_requests
    service.terminate()
    eventually(lambda: rig.requests()[0]["status"] == "failed")


def test_a_stdio_server_that_keys_share_is_offered_questions_only_if_the_file_says_so(rig):
    rig.environ["SECOND_TOKEN"] = rig.acme.other.token
    servers = {name: Scripted(rig.folder / name) for name in ("shared", "told", "own")}
    shared, told, own = ({"name": name, "command": each.command} for name, each in servers.items())
    keys = [TWO_KEYS[0], TWO_KEYS[1] | {"upstreams": ["shared", "told"]}]
    rig.serve(upstreams=[shared, told | {"questions": ["sampling"]}, own], keys=keys)
    assert [set(each.offered) for each in servers.values()] == [set(), {"sampling"}, {"elicitation", "sampling"}]

    rig.http(OTHER_KEY).call_tool("shared__lookup", {})
    assert "Ada" in text(rig.http(**Person("Ada").options).call_tool("own__lookup", {"ask": FORM}))


def test_on_stdio_the_server_is_offered_what_the_client_has_and_an_unanswered_question_fails_its_call(rig):
    rig.acme.apply(rules=[*RULES, {"name": "brief", "tools": ["brief"], "level": "allow", "execution_seconds": 3}])
    rig.upstream.switch("tasks")
    rig.upstream.describe(brief="A tool.", research="Only as a task.")
    agent = rig.stdio(elicitation_callback=Person("Ada").elicit)
    assert set(rig.upstream.offered) == {"elicitation"}

    assert "research" not in agent.tool_names() + agent.tool_names()
    assert rig.log.read_text().count("'research' of the MCP server") == 1
    with pytest.raises(MCPError, match="Unknown tool"):
        agent.call_tool("research", {})

    assert "Ada" in text(agent.call_tool("lookup", {"ask": FORM}))
    rig.portal.call(partial(agent.client.session.call_tool, "brief", {"ask": FORM}, allow_input_required=True))
    request = rig.requests()[0]
    eventually(lambda: rig.status(request) == "failed")
    assert "call.continued" not in rig.acme.event_names(request)
