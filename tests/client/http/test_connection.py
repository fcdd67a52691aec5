"""The hook's connection, against the forms in which servers and proxies answer."""

import socket
import threading
from contextlib import contextmanager

import pytest

from secondkey_client._http import connection
from secondkey_client._http.effects import Outage, SendRequest
from secondkey_client._http.settings import load_settings

OK = b"HTTP/1.1 200 OK\r\n"
WHOLE = OK + b"Content-Length: 2\r\n\r\n{}"


@pytest.fixture(autouse=True)
def never_idle(monkeypatch):
    monkeypatch.setattr(connection, "_IDLE_SECONDS", 600)


@contextmanager
def served(*connections):
    """Gives a function that sends a request, and the requests that arrived. Each argument is a connection's replies."""
    requests = []

    def serve():
        for replies in connections:
            with listener.accept()[0] as peer:
                for reply in replies:
                    requests.append(peer.recv(65536))
                    peer.sendall(reply)

    def send():
        response = client.send(SendRequest("POST", "/runs", b"{}", 30))
        return response.status, response.body

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        client = connection.Connection(load_settings(f"http://127.0.0.1:{listener.getsockname()[1]}/gate/", "token", 0))
        yield send, requests
        client._socket.close()


@pytest.mark.parametrize(
    ("reply", "body"),
    [
        (OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n", b"{}"),
        (b"HTTP/1.0 200 OK\r\n\r\n{}", b"{}"),
        (b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + WHOLE, b"{}"),
        (OK + b"content-length: 1000000\r\n\r\n" + b" " * 10**6, b" " * 10**6),
    ],
    ids=["chunked", "until the close", "after an interim response", "long"],
)
def test_a_whole_response_is_read(reply, body):
    with served([reply]) as (send, requests):
        assert send() == (200, body)
    assert requests[0].startswith(b"POST /gate/api/v1/runs HTTP/1.1\r\nHost: 127.0.0.1:")


@pytest.mark.parametrize(
    "reply",
    [b"", OK, WHOLE[:-1], OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n", b"SSH-2.0-OpenSSH\r\n"],
    ids=["nothing", "no headers", "short", "no last chunk", "not HTTP"],
)
def test_anything_less_is_an_outage_and_the_retry_has_a_new_connection(reply):
    with served([WHOLE, reply], [WHOLE]) as (send, _):
        send()
        with pytest.raises(Outage):
            send()
        assert send() == (200, b"{}")


def test_a_connection_that_the_server_says_it_will_close_is_not_used_again():
    with served([OK + b"Connection: close\r\nContent-Length: 2\r\n\r\n{}"], [WHOLE]) as (send, _):
        assert [send(), send()] == [(200, b"{}")] * 2
