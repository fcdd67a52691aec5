import random
import socket
import time

# A closed port, below those that `free_port` gives, so that no test can reach the real services.
NO_CHAT_SERVICES = {"SECONDKEY_SLACK_API": "http://127.0.0.1:9", "SECONDKEY_TELEGRAM_API": "http://127.0.0.1:9"}

_given = set()


def free_port():
    """From below the ephemeral range, where no outgoing connection can take it before its server starts."""
    while True:
        port = random.SystemRandom().randrange(12_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _given:
            _given.add(port)
            return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(check, *, seconds=60):
    """Poll until `check` gives something true, and return that. The limit only stops a test that would hang."""
    began = time.monotonic()
    while not (found := check()):
        waited = time.monotonic() - began
        assert waited < seconds, f"gave up waiting for {check.__name__} after {seconds} s"
        time.sleep(min(max(waited / 10, 0.02), 0.1))  # asking often would slow the process that we wait for
    return found
