"""What admin says of a channel and its deliveries, and what its buttons do."""

import base64

import pytest

from secondkey.channels.models import Delivery
from tests.channels.delivering import deliver_due
from tests.support.admin import Admin, address, errors_of, text_of
from tests.support.portal import sign_in
from tests.support.receiver import SECRET
from workspaces.file.nodes import FileError
from workspaces.models import Channel

pytestmark = pytest.mark.usefixtures("still_clock")
ENVIRON = {"HOOK_SECRET": SECRET}


@pytest.fixture
def hook(acme, new_receiver):
    receiver = new_receiver()
    acme.apply(ENVIRON, channels=[receiver.channel()])
    return receiver


@pytest.fixture
def ana(acme):
    return Admin(acme, "ana")


def secret_of(size):
    return "whsec_" + base64.b64encode(b"k" * size).decode()


def send_test(admin):
    admin.post(address(Channel), action="send_test", _selected_action=Channel.objects.get().pk)
    deliver_due()


def retry(admin, delivery):
    admin.post(address(Delivery), action="retry", _selected_action=delivery.pk)
    deliver_due()


@pytest.mark.once
def test_a_new_webhook_secret_has_24_to_64_bytes(acme, hook, ana):
    for size in (3, 23, 65):
        with pytest.raises(FileError, match=rf"secret_env.* {size} bytes.*24 to 64"):
            acme.apply({"HOOK_SECRET": secret_of(size)})
    assert "24 to 64" in errors_of(ana.change(Channel.objects.get(), secret=secret_of(3)))["secret"]
    for secret in (secret_of(24), secret_of(64), secret_of(64).rstrip("=")):
        acme.apply({"HOOK_SECRET": secret})
        assert Channel.objects.get().secrets == {"secret": secret}


@pytest.mark.once
def test_a_short_secret_that_is_stored_already_keeps_working_and_admins_are_told(acme, hook, ana):
    channel = Channel.objects.get()
    channel.secrets = {"secret": secret_of(3)}
    channel.save()

    acme.apply({"HOOK_SECRET": secret_of(3)}, channels=[hook.channel(tools=["refund"])])
    assert not errors_of(ana.change(channel, tools="wire"))
    send_test(ana)
    assert len(hook.of("channel.test")) == 1
    for page in (address(Channel), address(Channel, channel.pk, "change")):
        assert "openssl rand -base64 32" in text_of(ana.get(page))
    with pytest.raises(FileError, match="24 to 64"):
        acme.apply({"HOOK_SECRET": secret_of(6)})


def test_an_endpoint_that_answers_410_gets_nothing_more_until_an_admin_asks(acme, hook, ana, clock):
    hook.answer = (410, {})
    for _ in range(2):
        acme.agent.ask()
        deliver_due()
        clock.advance(2 * 86400)
    assert len(hook.posts) == 1
    assert [each["event"] for each in acme.events()].count("delivery.failed") == 1
    assert "Channel hook: It is disabled" in text_of(ana.get("/admin/"))

    send_test(ana)
    acme.agent.ask()
    deliver_due()
    assert len(hook.posts) == 2

    hook.answer = (204, {})
    missed = Delivery.objects.filter(event__name="approval.requested").earliest("created_at")
    retry(ana, missed)
    acme.agent.open_run()
    deliver_due()
    assert [post.json["type"] for post in hook.posts[2:]] == ["approval.requested", "run.opened"]
    assert "It is disabled" not in text_of(ana.get("/admin/"))


@pytest.mark.once
def test_a_new_address_enables_a_channel_whose_endpoint_was_gone(acme, hook, new_receiver):
    hook.answer, successor = (410, {}), new_receiver()
    acme.agent.open_run()
    deliver_due()
    acme.apply(ENVIRON, channels=[successor.channel()])
    acme.agent.open_run()
    deliver_due()
    assert len(successor.posts) == 1


def test_retry_now_and_a_test_go_out_during_a_rate_limit_which_admin_shows(acme, hook, ana, clock):
    hook.answer = (429, {"Retry-After": "3600"})
    acme.agent.ask()
    deliver_due()
    clock.advance(5)
    assert "It waits another 60 minutes" in text_of(ana.get(address(Channel)))
    assert text_of(ana.get(address(Delivery))).count("waits another 60 minutes") == 2

    send_test(ana)
    assert [post.json["type"] for post in hook.posts] == ["run.opened", "channel.test"]

    hook.answer = (204, {})
    retry(ana, Delivery.objects.get(event__name="run.opened"))
    assert [post.json["type"] for post in hook.posts[2:]] == ["run.opened", "channel.test", "approval.requested"]
    assert "No failure" in text_of(ana.get(address(Channel)))


@pytest.mark.once
def test_a_delivery_that_was_sent_on_retry_shows_no_error(acme, hook, ana):
    hook.answer = (500, {})
    acme.agent.open_run()
    deliver_due()
    delivery = Delivery.objects.get()
    pages = (address(Delivery), address(Delivery, delivery.pk, "change"))
    assert all("answered 500" in ana.get(page).text for page in pages)
    hook.answer = (204, {})
    retry(ana, delivery)
    assert not any("answered 500" in ana.get(page).text for page in pages)


@pytest.mark.once
def test_an_email_channel_without_a_mail_server_is_not_healthy(acme, ana, settings):
    acme.apply(channels=[{"name": "mail", "kind": "email"}])
    settings.EMAIL_HOST = ""
    assert all("SECONDKEY_EMAIL_URL" in ana.get(page).text for page in ("/admin/", address(Channel)))
    settings.EMAIL_HOST = "127.0.0.1"
    assert "No failure" in ana.get(address(Channel)).text


@pytest.mark.once
def test_a_channel_whose_last_message_failed_long_ago_is_not_healthy(acme, hook, ana, clock):
    hook.answer = (301, {})
    send_test(ana)
    clock.advance(2 * 86400)
    assert "answered 301" in ana.get(address(Channel)).text


@pytest.mark.once
def test_the_removal_page_counts_the_deliveries_that_go_with_a_channel(acme, hook, ana):
    send_test(ana)
    hook.answer = (500, {})
    acme.agent.ask()
    deliver_due()
    page = text_of(ana.get(address(Channel, Channel.objects.get().pk, "delete")))
    assert "history of 3 deliveries, 2 of them not yet sent" in page


@pytest.mark.once
def test_a_channels_own_page_sends_a_test_and_enter_still_saves(acme, hook, new_page):
    url = acme.url + address(Channel, Channel.objects.get().pk, "change")
    page = sign_in(new_page(), acme, "ana", url)
    page.get_by_role("button", name="Send a test").click()
    page.wait_for_url("**/delivery/**")
    page.goto(url)
    page.locator("[name=name]").fill("renamed")
    page.locator("[name=name]").press("Enter")
    page.wait_for_url("**/channel/")
    page.get_by_role("link", name="renamed").first.wait_for()
    assert "Test" in text_of(Admin(acme, "ana").get(address(Delivery)))


@pytest.mark.once
def test_apply_warns_of_a_short_secret_and_of_the_history_that_a_removal_deletes(acme, hook, ana):
    channel = Channel.objects.get()
    channel.secrets = {"secret": secret_of(3)}
    channel.save()
    send_test(ana)
    assert "Channel hook: The signing secret has 3 bytes" in str(acme.apply({"HOOK_SECRET": secret_of(3)}).warnings)
    assert "Removing channel hook deletes its history of 1 delivery." in str(acme.apply(channels=[]).warnings)
