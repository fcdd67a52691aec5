"""What the engine promises to a transport, seen from one that only takes notes."""

import importlib.machinery
import sys
import threading
import types

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from audit.events import COMMAND_LINE
from secondkey.channels import courier, routing
from secondkey.channels.courier import Courier
from secondkey.channels.models import Delivery, Progress
from secondkey.channels.transport import Retry, Transport, transport_of
from tests.channels.delivering import deliver_due
from tests.support.admin import Admin, text_of
from tests.support.ports import eventually
from tests.support.receiver import SECRET
from workspaces import changes
from workspaces.models import Channel, Rule
from workspaces.models.channel import SETTINGS, Settings


class Notebook(Transport):
    def __init__(self):
        self.notes, self.during_send, self.listeners = [], lambda: None, []

    def send(self, message):
        assert not connection.in_atomic_block
        self.during_send()
        self.notes.append((message.purpose, message.subject.request.status, message.thread))
        return {"line": len(self.notes)}

    def update(self, message, reference):
        self.notes.append(("update", message.subject.request.status, len(message.subject.votes), reference))

    def listener_key(self, channel):
        return channel.options.get("bot")

    def listen(self, listening):
        turn = listening.load().get("turn", 0) + 1
        listening.save({"turn": turn})
        self.listeners.append((listening, turn))
        while listening.wait(0.05):
            pass


@pytest.fixture
def room(acme, monkeypatch):
    """A new kind of channel: an entry in SETTINGS, and a module that holds `transport`."""
    module = types.ModuleType("secondkey.channels.notebook")
    module.__spec__, module.transport = importlib.machinery.ModuleSpec(module.__name__, None), Notebook()
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(SETTINGS, "notebook", Settings({"bot": str}))
    changes.save(Channel(workspace=acme.workspace, name="room", kind="notebook"), by=COMMAND_LINE)
    yield module.transport
    transport_of.cache_clear()


@pytest.fixture
def start_courier(db, monkeypatch):
    monkeypatch.setattr(courier, "TICK_SECONDS", 0.05)
    monkeypatch.setattr(courier, "RENEW_SECONDS", 0.1)
    started = []

    def start():
        started.append(Courier())
        started[-1].start()
        return started[-1]

    yield start
    for each in started:
        each.stop()


def test_a_card_follows_its_request_and_changes_that_come_together_make_one_update(acme, room):
    changes.save(Rule(workspace=acme.workspace, name="two", level="review", quorum=2), by=COMMAND_LINE)
    request = acme.agent.ask()
    deliver_due()
    acme.bo.approve(request)
    deliver_due()
    acme.cy.approve(request)
    routing.route(acme.workspace.id)
    acme.agent.execute(request, dict)
    deliver_due()
    assert room.notes == [
        ("review", "pending", None),
        ("update", "pending", 1, {"line": 1}),
        ("update", "succeeded", 2, {"line": 1}),
    ]


def test_a_decision_while_the_card_is_on_its_way_still_reaches_the_card(acme, room):
    request = acme.agent.ask()
    room.during_send = lambda: (acme.bo.deny(request), routing.route(acme.workspace.id))
    deliver_due()
    assert room.notes == [("review", "pending", None), ("update", "denied", 1, {"line": 1})]


def test_a_channel_is_paced_and_a_reminder_knows_the_first_card(acme, room, clock, still_clock):
    room.interval = 30
    acme.agent.ask("first")
    acme.bo.deny(acme.agent.ask("settled"))
    clock.advance(200)
    acme.agent.ask("second")
    for seconds, sent in ((0, 1), (20, 1), (11, 2), (220, 3)):
        clock.advance(seconds)
        deliver_due()
        assert len(room.notes) == sent
    assert room.notes[-1] == ("reminder", "pending", {"line": 1})


def test_requests_that_are_routed_together_are_posted_oldest_first_however_their_rows_are_stored(acme, room):
    asked = [acme.agent.ask(tool).id for tool in ("first", "second", "third")]
    routing.route(acme.workspace.id)
    newest_first = list(Delivery.objects.order_by("-request__created_at"))
    Delivery.objects.all().delete()
    Delivery.objects.bulk_create(newest_first)
    deliver_due()
    lines = {str(each.request_id): each.reference["line"] for each in Delivery.objects.all()}
    assert [lines[id] for id in asked] == [1, 2, 3]


def test_a_transports_own_fault_is_retried_and_its_words_are_kept_out_of_the_record(acme, room, clock, caplog):
    def fail():
        raise RuntimeError("planted".upper())

    acme.agent.ask()
    room.during_send = fail
    deliver_due()
    assert Delivery.objects.get().error.startswith("Unexpected RuntimeError")
    assert "PLANTED" not in str(acme.events()) + caplog.text
    room.during_send = lambda: None
    clock.advance(3)
    deliver_due()
    assert len(room.notes) == 1


def test_an_idle_pass_looks_for_work_in_one_query(acme, room):
    with CaptureQueriesContext(connection) as queries:
        deliver_due()
    # The others list the channels and check the clock, which a courier does only as it renews its lease.
    assert len(queries) == 4


def test_channels_that_hang_delay_no_other_channel_and_no_decision(acme, new_receiver, start_courier):
    dead, healthy = new_receiver(), new_receiver()
    dead.open.clear()
    # More of them than the pool has connections.
    channels = [*(dead.channel(f"dead-{number}") for number in range(14)), healthy.channel()]
    acme.apply({"HOOK_SECRET": SECRET}, channels=channels)
    start_courier()
    request = acme.agent.ask()
    eventually(lambda: len(dead.posts) >= 14)
    assert acme.bo.approve(request).status == "approved"
    eventually(lambda: healthy.of("approval.approved"))
    assert not Delivery.objects.filter(channel__name="hook").exclude(error="").exists()
    dead.open.set()
    eventually(lambda: len({post.id for post in dead.of("approval.approved")}) == 14)


def test_one_listener_runs_among_two_couriers_and_the_next_goes_on_from_its_state(acme, room, start_courier):
    for name in ("one", "two"):
        changes.save(
            Channel(workspace=acme.workspace, name=name, kind="notebook", options={"bot": "b"}), by=COMMAND_LINE
        )
    first = start_courier()
    eventually(lambda: room.listeners)
    start_courier()
    acme.agent.ask()
    eventually(lambda: len(room.notes) == 3)
    ((listening, _),) = room.listeners
    assert [each.name for each in listening.channels] == ["one", "two"]

    first.stop()
    eventually(lambda: len(room.listeners) == 2)
    listening.save({"turn": 99})
    changes.remove(Channel.objects.get(name="two"), by=COMMAND_LINE)
    eventually(lambda: len(room.listeners) == 3)
    assert [(each.active, turn) for each, turn in room.listeners] == [(False, 1), (False, 2), (True, 3)]


def test_a_listener_that_fails_is_shown_to_admins_and_started_again(acme, room, start_courier):
    again = threading.Event()

    def listen(listening):
        if Progress.objects.filter(listener_error="No answer.").exists():
            again.set()
        raise Retry("No answer.")

    room.listen = listen
    changes.save(Channel(workspace=acme.workspace, name="one", kind="notebook", options={"bot": "b"}), by=COMMAND_LINE)
    start_courier()
    eventually(again.is_set)
    assert "Channel one: It cannot listen. No answer." in text_of(Admin(acme, "ana").get("/admin/"))
