"""The proxy really does what the other tests rely on it to do."""

import http.client
import time

import pytest
from support.places import Place
from support.proxy import Fault, Proxy

CONTENT = bytes(range(256)) * 2000


def fetch(proxy, place):
    signed = Place(place.url, proxy.url).fs.url(place.path)
    connection = http.client.HTTPConnection("127.0.0.1", proxy.server_port, timeout=5)
    try:
        connection.request("GET", signed.removeprefix(proxy.url))
        reply = connection.getresponse()
        return reply.status, reply.read()
    finally:
        connection.close()


def test_requests_pass_and_are_logged(s3, proxy):
    through = Place(s3.url, proxy.url)
    (through / "a b").write(CONTENT)
    assert through.contents() == s3.contents() == {"a b": CONTENT}
    put, *_, get = proxy.log
    assert (put.method, put.path, put.uploaded) == ("PUT", f"/{s3.path}/a b", len(CONTENT))
    assert (get.method, get.status, get.downloaded) == ("GET", 200, len(CONTENT))


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (Fault.RESET, ConnectionResetError),
        (Fault.LOST_REPLY, ConnectionResetError),
        (Fault.SHORT_BODY, http.client.IncompleteRead),
        (Fault.STALL, TimeoutError),
    ],
)
def test_transfers_break(s3, proxy, fault, error):
    (s3 / "a").write(CONTENT)
    proxy.rule = lambda _: fault
    with pytest.raises(error):
        fetch(proxy, s3 / "a")


def test_latency_and_bandwidth_add_up(s3, endpoint):
    (s3 / "a").write(CONTENT)
    with Proxy(endpoint, latency=0.3, bandwidth=2 * len(CONTENT)) as proxy:
        fetch(proxy, s3 / "a")
        start = time.monotonic()
        assert fetch(proxy, s3 / "a") == (200, CONTENT)
        assert time.monotonic() - start > 0.75
