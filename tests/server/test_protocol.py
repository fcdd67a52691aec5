"""The HTTP layer of `secondkey serve`, in front of an application that echoes each body."""

import socket
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPResponse

import pytest
import uvicorn

from secondkey.cli.serve import server_options
from secondkey.server.bridge import Answer
from secondkey.server.protocol import HEAD_BYTES, HEADERS
from tests.support.ports import eventually, free_port

pytestmark = pytest.mark.once
HUNG = 30  # only stops a test that would hang
CHUNKED = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"


async def echo(scope, receive, send):
    messages = [await receive()]
    while messages[-1].get("more_body"):
        messages.append(await receive())
    await Answer(200, [], b"".join(each.get("body", b"") for each in messages)).send(send)


@pytest.fixture(scope="module")
def port():
    server = uvicorn.Server(uvicorn.Config(echo, port=free_port(), **server_options() | {"lifespan": "off"}))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    eventually(lambda: server.started)
    yield server.config.port
    server.should_exit = True
    thread.join()


@pytest.fixture
def link(port):
    with socket.create_connection(("127.0.0.1", port), timeout=HUNG) as made:
        yield made


def answer_to(link, request):
    with suppress(ConnectionError):  # the server need not read all of what it refuses
        link.sendall(request)
    with HTTPResponse(link) as reply:
        reply.begin()
        return reply.status, reply.read()


def test_a_body_in_many_chunks_arrives_whole(link):
    parts = [b"%d," % n for n in range(100_000)]
    chunks = b"".join(b"%x\r\n%s\r\n" % (len(each), each) for each in [*parts, b""])
    assert answer_to(link, CHUNKED + chunks) == (200, b"".join(parts))


def test_pipelined_requests_keep_their_own_bodies(link):
    last = b"POST / HTTP/1.1\r\nConnection: close\r\nContent-Length: 3\r\n\r\ntwo"
    link.sendall(CHUNKED + b"3\r\none\r\n0\r\n\r\n" + last)
    with link.makefile("rb") as stream:
        answers = stream.read().split(b"HTTP/1.1 200")[1:]
    assert [each.partition(b"\r\n\r\n")[2] for each in answers] == [b"one", b"two"]


def test_each_request_on_a_connection_has_the_whole_limit(port):
    with closing(HTTPConnection("127.0.0.1", port, timeout=HUNG)) as http:
        for body in (b"", b"x" * 4 * HEAD_BYTES, b""):
            http.request("POST", "/", body, {"Cookie": "x" * (HEAD_BYTES - 1000)})
            reply = http.getresponse()
            assert (reply.status, reply.read()) == (200, body)


@pytest.mark.parametrize(
    "sent",
    [
        b"GET / HTTP/1.1\r\nCookie: " + b"x" * HEAD_BYTES + b"\r\n\r\n",
        b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * (HEADERS + 1) + b"\r\n",
        b"GET /" + b"x" * 16 * HEAD_BYTES,
        b"GET / HTTP/1.1\r\nCookie: " + b"x" * 16 * HEAD_BYTES,
        CHUNKED + b"0\r\nTrailer: " + b"x" * 16 * HEAD_BYTES,
    ],
    ids=["long header", "many headers", "endless URL", "endless header", "endless trailer"],
)
def test_oversized_headers_are_refused_without_waiting_for_their_end(link, sent):
    assert answer_to(link, sent) == (431, b"A request may have 200 headers, and 64 KiB with its URL.")


def test_what_is_not_http_still_gets_400(link):
    assert answer_to(link, b"Hello?\r\n\r\n")[0] == 400
