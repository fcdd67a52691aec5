"""Delivery by real servers and workers, which get killed."""

import pytest

from tests.support.ports import eventually
from tests.support.receiver import SECRET


@pytest.fixture
def hook(installation, new_receiver):
    installation.environ |= {"SECONDKEY_PRIVATE_HOSTS": "127.0.0.1", "HOOK_SECRET": SECRET}
    return new_receiver()


@pytest.mark.once
@pytest.mark.usefixtures("migrated")
def test_an_embedded_server_killed_mid_delivery_sends_the_message_again(installation, hook):
    [agent] = installation.set_up(channels=[hook.channel()])
    server = installation.serve()
    hook.open.clear()
    agent.ask()
    eventually(lambda: hook.of("approval.requested"))
    installation.kill(server)
    hook.open.set()
    installation.serve()
    eventually(lambda: len(hook.of("approval.requested")) > 1)
    assert len({post.id for post in hook.of("approval.requested")}) == 1


@pytest.mark.postgresql
def test_nothing_is_lost_to_a_killed_worker_or_to_redis_being_down(installation, hook, migrated_postgres, redis):
    installation.environ |= {"SECONDKEY_DATABASE_URL": migrated_postgres, "SECONDKEY_REDIS_URL": redis.url}
    rules = [{"name": "quick", "level": "review", "review_seconds": 1}]
    [agent] = installation.set_up(channels=[hook.channel()], rules=rules)
    first = installation.start("celery", "-A", "secondkey", "worker")
    installation.start("celery", "-A", "secondkey", "beat")
    installation.serve()

    hook.open.clear()
    agent.ask()
    # Nobody reads the request, so only a sweep can expire it, and that while every delivery hangs.
    eventually(lambda: hook.of("approval.expired"))
    installation.kill(first)
    hung = {post.id for post in hook.posts}
    hook.posts.clear()
    hook.open.set()
    installation.start("celery", "-A", "secondkey", "worker", "--pool", "threads")
    eventually(lambda: hung <= {post.id for post in hook.posts})

    redis.stop()
    request = agent.ask()
    eventually(lambda: request["id"] in [post.json["data"]["id"] for post in hook.of("approval.requested")])
    redis.start()
    eventually(lambda: request["id"] in [post.json["data"]["id"] for post in hook.of("approval.expired")])
    assert "will try again" not in installation.log.read_text()  # as a courier says after a fault
