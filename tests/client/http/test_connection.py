"""The hook's connection, against the forms in which servers and proxies answer."""

import os
import socket
import ssl
import threading
from contextlib import contextmanager, suppress

import pytest

from secondkey_client import ConfigurationError
from secondkey_client._http import connection, proxies
from secondkey_client._http.effects import Outage, SendRequest
from secondkey_client._http.settings import load_settings
from tests.support.certificates import self_signed

OK = b"HTTP/1.1 200 OK\r\n"
WHOLE = OK + b"Content-Length: 2\r\n\r\n{}"
NO_LAST_CHUNK = OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n"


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
    [b"", OK, WHOLE[:-1], NO_LAST_CHUNK, b"SSH-2.0-OpenSSH\r\n"],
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


@pytest.fixture(params=["direct", "through a proxy"])
def over_tls(request, tmp_path, monkeypatch):
    """Gives a function that sends one request to `host`, and what arrived. The certificate is for 127.0.0.1."""
    certificate, arrived = self_signed(tmp_path), []
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    is_direct = request.param == "direct"

    def serve(reply):
        with suppress(OSError), listener.accept()[0] as peer:
            if not is_direct:
                assert b"token" not in peer.recv(65536)
                peer.sendall(OK + b"\r\n")
            with context.wrap_socket(peer, server_side=True) as secured:
                arrived.append(secured.recv(65536))
                secured.sendall(reply)

    def send(host, reply):
        threading.Thread(target=serve, args=[reply], daemon=True).start()
        settings = load_settings(f"https://{host}:{port}", "token", 0)
        effect = SendRequest("GET", "/runs", None, 30)
        if not is_direct:
            return proxies.sender(settings)(effect).body
        client = connection.Connection(settings)
        try:
            return client.send(effect).body
        finally:
            client._socket.close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        yield send, arrived


def test_a_trusted_certificate_for_another_host_gets_no_token(over_tls):
    send, arrived = over_tls
    with pytest.raises(ConfigurationError, match="No trusted TLS"):
        send("localhost", WHOLE)
    assert arrived == []
    assert send("127.0.0.1", WHOLE) == b"{}"


@pytest.mark.parametrize("reply", [WHOLE[:-1], NO_LAST_CHUNK], ids=["short", "no last chunk"])
def test_a_response_that_is_cut_inside_tls_is_an_outage(over_tls, reply):
    send, arrived = over_tls
    with pytest.raises(Outage):
        send("127.0.0.1", reply)
    assert len(arrived) == 1


def test_a_folder_of_certificates_replaces_the_systems(monkeypatch, tmp_path):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    assert connection.tls_context().get_ca_certs() == []
