import pytest

from approvals import sweeps
from approvals.models import OutboxEntry
from audit import sealing
from secondkey.channels import maintenance
from secondkey.channels.models import Delivery
from tests.channels.delivering import deliver_due
from tests.support.receiver import SECRET
from workspaces.file.nodes import FileError

pytestmark = pytest.mark.usefixtures("still_clock")
ENVIRON = {"HOOK_SECRET": SECRET}
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def hook(acme, new_receiver):
    receiver = new_receiver()
    acme.apply(ENVIRON, channels=[receiver.channel()])
    return receiver


def failures(acme):
    return [each["data"] for each in acme.events() if each["event"] == "delivery.failed"]


def test_each_event_arrives_signed_in_order_and_redacted(acme, globex, hook):
    globex.agent.ask()
    run = acme.agent.open_run(title=f"Deploy with {TOKEN}")
    request = acme.agent.submit(run, "refund", {"amount": 2**70, "password": "hunter2-hunter2", "note": "é"})
    deliver_due()
    body = hook.posts[-1].verified()
    assert (list(body), body["type"]) == (["type", "timestamp", "data"], "approval.requested")
    assert body["data"].items() >= dict(acme.bo.read(request)).items()
    assert body["data"]["preview"]["arguments"]["amount"] == 2**70

    acme.bo.approve(request)
    acme.agent.execute(request, lambda **arguments: "a private result")
    deliver_due()
    happened = [each["event"] for each in acme.events() if each["run"]]
    assert [post.verified()["type"] for post in hook.posts] == happened
    assert len({post.id for post in hook.posts}) == len(happened)
    assert hook.of("run.opened")[0].json["data"]["id"] == run["id"]
    assert hook.of("vote.cast")[0].json["data"]["actor"] == {"type": "person", "name": "bo@example.com"}
    for secret in ("hunter2", TOKEN, "private result"):
        assert not any(secret.encode() in post.body for post in hook.posts)
    assert not OutboxEntry.objects.exists()


def test_a_failure_is_retried_under_the_same_id_with_backoff_and_given_up_after_a_day(acme, hook, clock):
    hook.answer = (500, {})
    acme.agent.open_run()
    for seconds, posts in ((0, 1), (0, 1), (2, 2), (2, 2), (3, 3), (86400, 4), (86400, 4)):
        clock.advance(seconds)
        deliver_due()
        assert len(hook.posts) == posts
    assert len({post.id for post in hook.posts}) == 1
    assert [(each["error"], each["final"]) for each in failures(acme)] == [
        ("The endpoint answered 500.", False),
        ("The endpoint answered 500.", True),
    ]


def test_retry_after_holds_back_the_whole_channel_and_keeps_its_order(acme, hook, clock):
    hook.answer = (429, {"Retry-After": "30"})
    acme.agent.ask()
    deliver_due()
    hook.answer = (200, {})
    clock.advance(20)
    deliver_due()
    assert len(hook.posts) == 1
    clock.advance(11)
    deliver_due()
    assert [post.json["type"] for post in hook.posts] == ["run.opened", "run.opened", "approval.requested"]


@pytest.mark.once
def test_a_redirect_is_not_followed(acme, hook, new_receiver):
    elsewhere = new_receiver()
    hook.answer = (307, {"Location": elsewhere.url})
    acme.agent.open_run()
    deliver_due()
    assert (len(hook.posts), elsewhere.posts, Delivery.objects.get().state) == (1, [], "failed")


@pytest.mark.parametrize(("host", "allowed"), [("127.0.0.1", []), ("localhost", ["127.0.0.1"]), ("127.1", [])])
@pytest.mark.once
def test_a_private_address_is_refused_unless_the_operator_lists_its_host(acme, hook, settings, host, allowed):
    settings.PRIVATE_HOSTS = allowed
    acme.apply(ENVIRON, channels=[hook.channel(url=f"http://{host}:{hook.port}/planted-credential")])
    acme.agent.open_run()
    deliver_due()
    (failure,) = failures(acme)
    assert (hook.posts, failure["final"], "SECONDKEY_PRIVATE_HOSTS" in failure["error"]) == ([], True, True)
    assert "planted-credential" not in str(acme.events())


def test_the_latest_checkpoint_is_sent_once(acme, hook):
    sealing.checkpoint(acme.workspace.id)
    acme.agent.ask()
    latest = sealing.checkpoint(acme.workspace.id)
    deliver_due()
    deliver_due()
    (post,) = hook.of("audit.checkpoint")
    assert post.verified()["data"] == {"workspace": "acme", "size": latest.size, "note": latest.note}


@pytest.mark.parametrize("status", [410, 500])
def test_failures_and_checkpoints_do_not_feed_each_other(acme, hook, clock, status):
    hook.answer, sizes = (status, {}), []
    for _ in range(6):
        sweeps.run_pass()
        deliver_due()
        clock.advance(86400)
        sizes.append((len(acme.events()), Delivery.objects.count()))
    assert failures(acme)
    assert sizes[-1] == sizes[-3]


def test_old_deliveries_are_deleted_unless_their_request_is_still_open(acme, hook, clock):
    acme.agent.ask()
    deliver_due()
    maintenance.prune()
    assert Delivery.objects.count() == 2
    hook.answer = (500, {})
    acme.agent.open_run()
    deliver_due()
    clock.advance(31 * 86400)
    maintenance.prune()
    assert sorted(Delivery.objects.values_list("event__name", "state")) == [
        ("approval.requested", "sent"),
        ("run.opened", "failed"),
    ]


def test_removing_a_channel_drops_what_it_owed(acme, hook, clock):
    hook.answer = (500, {})
    acme.agent.ask()
    deliver_due()
    acme.agent.ask()
    acme.apply(channels=[])
    clock.advance(60)
    deliver_due()
    assert (len(hook.posts), Delivery.objects.count(), OutboxEntry.objects.count()) == (2, 0, 0)


@pytest.mark.parametrize(
    ("keys", "secret", "named"),
    [({"url": ""}, SECRET, "url"), ({"kind": "pigeon"}, SECRET, "kind"), ({}, "whsec_no base64", "secret_env")],
)
@pytest.mark.once
def test_a_channel_that_cannot_work_is_refused_when_it_is_saved(acme, hook, keys, secret, named):
    with pytest.raises(FileError, match=rf"channels\[0\].*{named}"):
        acme.apply({"HOOK_SECRET": secret}, channels=[hook.channel(**keys)])
