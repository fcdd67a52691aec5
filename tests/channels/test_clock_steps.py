"""The clock steps an hour forward, and back."""

import pytest

from secondkey.channels.lease import SECONDS, Lease
from tests.channels.delivering import deliver_due
from tests.support.receiver import SECRET


@pytest.fixture
def hook(acme, new_receiver):
    receiver = new_receiver()
    acme.apply(channels=[receiver.channel()], environ={"HOOK_SECRET": SECRET})
    return receiver


@pytest.mark.parametrize("refusal", [(500, {}), (429, {"Retry-After": "5"})], ids=["retry", "pause"])
@pytest.mark.parametrize("asked", ["before", "while ahead"])
def test_a_message_that_was_put_off_while_the_clock_was_ahead_is_sent(acme, hook, still_clock, refusal, asked):
    still_clock.advance(0 if asked == "before" else 3600)
    acme.agent.ask(arguments={"n": 1})
    hook.answer = refusal
    deliver_due()
    if asked == "before":
        still_clock.advance(3600)
        courier = Lease()
        assert courier.renew()
        deliver_due()
        courier.release()
    still_clock.advance(-3600)
    hook.answer, hook.posts = (204, {}), []
    deliver_due()
    assert len(hook.of("approval.requested")) == 1


def test_the_lease_of_a_courier_that_died_while_the_clock_was_ahead_lasts_one_term(db, still_clock):
    still_clock.advance(3600)
    assert Lease().renew()
    still_clock.advance(-3600)
    deliver_due()
    assert not Lease().renew()
    still_clock.advance(SECONDS)
    assert Lease().renew()
