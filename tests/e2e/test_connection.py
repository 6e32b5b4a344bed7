"""Profiles, credentials, endpoints and TLS."""

import json
import re
import ssl
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from support.places import CREDENTIALS
from support.proxy import Fault, Proxy
from support.sky import write_series
from support.stores import assert_store_holds
from support.web import serve

KEY, SECRET = CREDENTIALS["AWS_ACCESS_KEY_ID"], CREDENTIALS["AWS_SECRET_ACCESS_KEY"]
KEYS = f"aws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"
NOWHERE = "http://127.0.0.1:0"
NO_KEYS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}


@pytest.fixture
def config(tmp_path):
    """Writes an AWS config file, and gives variables under which only it says anything."""

    def write(text):
        (tmp_path / "config").write_text(text)
        empty = dict.fromkeys(["AWS_ENDPOINT_URL", "AWS_REGION", "AWS_DEFAULT_REGION"], "")
        # Should the endpoint be missed, the request must still stay on this machine.
        return (
            NO_KEYS | empty | {"AWS_CONFIG_FILE": str(tmp_path / "config"), "HTTPS_PROXY": NOWHERE}
        )

    return write


def signed(proxy):
    return {"authorization" in request.headers for request in proxy.log}


def test_a_profile_gives_the_endpoint_and_beats_keys_in_variables(run, s3, config, tmp_path):
    files = write_series(tmp_path / "in")
    env = config(f"[profile osn]\nendpoint_url = {s3.endpoint}\n{KEYS}")
    env |= {"AWS_ACCESS_KEY_ID": "another", "AWS_SECRET_ACCESS_KEY": "account"}
    run("convert", tmp_path / "in", s3 / "out.zarr", "--profile", "osn", env=env)
    assert_store_holds(s3 / "out.zarr", files)


def test_the_order_of_endpoints(run, config):
    def endpoint(env, *flags):
        return run("check", "s3://bucket", "--json", *flags, env=env, status=75).json["endpoint"]

    profile = f"[profile p]\nendpoint_url = {NOWHERE}/profile\n{KEYS}"
    env = config(profile) | {"AWS_PROFILE": "p"}
    assert endpoint(env) == f"{NOWHERE}/profile"
    config(f"{profile}services = s\n[services s]\ns3 =\n  endpoint_url = {NOWHERE}/services\n")
    assert endpoint(env) == f"{NOWHERE}/services"
    for name in ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"]:
        env[name] = f"{NOWHERE}/{name}"
        assert endpoint(env) == env[name]
    assert endpoint(env, "--endpoint-url", f"{NOWHERE}/flag/") == f"{NOWHERE}/flag"


def test_a_public_source_and_a_target_in_a_profile(run, s3, proxy, config, tmp_path):
    files = write_series(tmp_path / "in")
    (s3 / "in").upload(files).publish()
    with Proxy(s3.endpoint) as source:
        env = config(f"[profile osn]\nendpoint_url = {proxy.url}\n{KEYS}")
        flags = ["--src-anonymous", "--src-endpoint-url", source.url, "--dst-profile", "osn"]
        run("convert", s3 / "in", s3 / "out.zarr", *flags, env=env)
    assert (signed(source), signed(proxy)) == ({False}, {True})
    assert all(
        "out.zarr" in request.path + request.query
        for request in proxy.log
        if request.method != "POST"
    )
    assert_store_holds(s3 / "out.zarr", files)


@pytest.mark.parametrize(
    ("text", "flags", "status", "words"),
    [
        ("", [], 1, ["no credentials", "--anonymous"]),
        (f"[osn]\n{KEYS}", ["--profile", "osn"], 1, ['no profile "osn"', "[profile NAME]"]),
        (f"[default]\naws_secret_access_key {SECRET}\n", [], 1, ["cannot read", "line 2"]),
        ("[default]\ncredential_process = false\n", [], 1, ["cannot get credentials"]),
        ("", ["--region", "us west"], 2, ["not a region"]),
        ("", ["--dst-endpoint-url", "localhost:0"], 2, ["https://"]),
        ("", ["--dst-endpoint-url", f"http://{KEY}:{SECRET}@127.0.0.1:0"], 2, ["https://"]),
    ],
)
def test_mistakes_in_the_settings(run, config, text, flags, status, words):
    env = config(text) | {"AWS_ENDPOINT_URL": NOWHERE}
    result = run("check", "s3://bucket", *flags, env=env, status=status, timeout=10)
    assert all(word in result.stderr for word in words), result.stderr
    assert SECRET not in result.stderr


def s3_error(code, more=""):
    return f"<Error><Code>{code}</Code>{more}<Token-0>{SECRET}</Token-0></Error>".encode()


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (
            (301, {"x-amz-bucket-region": "eu-west-1"}, s3_error("PermanentRedirect")),
            "--region eu-west-1",
        ),
        (
            (400, {}, s3_error("AuthorizationHeaderMalformed", "<Region>osn</Region>")),
            "--region osn",
        ),
        ((403, {}, s3_error("SignatureDoesNotMatch")), "its secret"),
        ((400, {}, s3_error("ExpiredToken")), "renew"),
        ((403, {}, s3_error("RequestTimeTooSkewed")), "clock"),
        ((200, {}, b"<html><body>Welcome</body></html>"), "--endpoint-url"),
        ((404, {}, b"<html><body>Not found</body></html>"), "S3 server"),
    ],
)
def test_a_refusal_names_its_remedy(run, reply, remedy):
    with serve(lambda _: reply) as url:
        flags = ["--read-only", "--endpoint-url", url, "--json"]
        result = run("check", "s3://bucket", *flags, status=1, timeout=10)
    assert remedy in result.json["listing"]["error"]["help"]
    assert SECRET not in result.stdout + result.stderr


def test_credentials_are_cached_and_renewed_in_mid_run(run, s3, local, tmp_path):
    """A container role's keys last two seconds here, and the server refuses older ones."""
    issued = {}

    def issue(_):
        key = f"KEY{len(issued)}"
        issued[key] = expiry = datetime.now(UTC) + timedelta(seconds=2)
        role = {"AccessKeyId": key, "SecretAccessKey": SECRET, "Token": "session-token"}
        return 200, {}, json.dumps(role | {"Expiration": f"{expiry:%FT%T.%fZ}"}).encode()

    def gate(request):
        # The real server knows none of these keys, so it is reached as a public bucket.
        key = re.search(r"Credential=(\w+)", request.headers.pop("authorization"))[1]
        assert request.headers.pop("x-amz-security-token") == "session-token"
        used.append(key)
        if len(used) == 1:
            time.sleep(2.1)
        return Fault.DENY if issued[key] < datetime.now(UTC) else None

    used, files = [], write_series(tmp_path / "in", steps=6, subbands=4)
    (s3 / "in").upload(files).publish()
    with serve(issue) as role, Proxy(s3.endpoint, latency=0.6) as proxy:
        proxy.rule = gate
        env = NO_KEYS | {"AWS_CONTAINER_CREDENTIALS_FULL_URI": role}
        flags = ["--endpoint-url", proxy.url, "--log-level", "trace"]
        result = run("convert", s3 / "in", local / "out.zarr", *flags, env=env)
    assert proxy.log[0].fault is Fault.DENY
    assert len(issued) >= 3 and max(map(used.count, issued)) >= 5
    assert "session-token" not in result.stderr and SECRET not in result.stderr
    assert_store_holds(local / "out.zarr", files)


def test_a_credential_process(run, s3, config, tmp_path):
    keys = json.dumps({"Version": 1, "AccessKeyId": KEY, "SecretAccessKey": SECRET})
    (tmp_path / "keys.py").write_text(f"print({keys!r})")
    process = f"credential_process = {sys.executable} {tmp_path / 'keys.py'}"
    env = config(f"[default]\nendpoint_url = {s3.endpoint}\n{process}\n")
    report = run("check", s3, "--json", env=env).json
    assert report["credentials"] == "a profile's credential_process"


@pytest.fixture
def https(endpoint, tmp_path):
    """The S3 server behind TLS, and the variable that trusts its authority."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    proxy = Proxy(endpoint)
    proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
    proxy.url = proxy.url.replace("http:", "https:")
    with proxy:
        yield proxy, {"AWS_CA_BUNDLE": str(tmp_path / "ca.pem")}


def test_an_untrusted_certificate_is_refused(run, s3, https, tmp_path):
    proxy, _ = https
    write_series(tmp_path / "in")
    for source, target in [(tmp_path / "in", s3), (f"{proxy.url}/a.fits", tmp_path / "out.zarr")]:
        result = run("convert", source, target, "--endpoint-url", proxy.url, status=1, timeout=10)
        assert "not trusted" in result.stderr and "AWS_CA_BUNDLE" in result.stderr
    assert not proxy.log

    env = {"AWS_CA_BUNDLE": str(tmp_path / "missing.pem")}
    assert "missing.pem" in run("check", s3, "--endpoint-url", proxy.url, env=env, status=1).stderr


@pytest.mark.parametrize("url", ["https://me:hush@[x/a.fits", "ftp://me:hush@127.0.0.1/a.fits"])
def test_a_url_that_is_refused_is_not_repeated(run, tmp_path, url):
    for args in (["convert", url, tmp_path / "out.zarr"], ["inspect", tmp_path, url], [url]):
        assert "hush" not in run(*args, status=2).stderr


def test_no_secret_or_signed_url_is_shown_or_stored(run, s3, https, tmp_path):
    """Over HTTPS with a private authority, with retries and failures in the log."""
    proxy, env = https
    files = write_series(tmp_path / "in")
    source, store = (s3 / "in").upload(files), s3 / "out.zarr"
    source.publish()
    urls = [f"{proxy.url}/{source.path}/{file.name}?download-token=hush" for file in files]
    proxy.rule = lambda _: {2: Fault.ERROR, 7: Fault.THROTTLE}.get(len(proxy.log) % 10)

    def show(*args, status):
        flags = ["--endpoint-url", proxy.url, "--log-level", "trace", "--json"]
        result = run(*args, *flags, env=env, status=status)
        return result.stdout + result.stderr

    shown = show("convert", *urls, store, status=0) + show("check", store, status=0)
    assert "trying again" in shown
    assert_store_holds(store, files)
    shown += show("plan", *urls, status=0)
    shown += show("plan", *urls, store, "--save", tmp_path / "plan.json", status=2)
    shown += show("convert", urls[0].replace(".fits", ".fit"), store, status=1)
    proxy.rule = lambda _: Fault.DENY
    shown += show("convert", *urls, store, status=1)

    headers = [request.headers.get("authorization", "") for request in proxy.log]
    signatures = re.findall(r"Signature=(\w+)", " ".join(headers))
    everything = shown.encode() + b"".join(store.contents().values())
    assert signatures
    assert not [word for word in ["hush", KEY, SECRET, *signatures] if word.encode() in everything]


def test_objects_get_their_content_types(run, s3, tmp_path):
    write_series(tmp_path / "in")
    store = s3 / "out.zarr"
    run("convert", tmp_path / "in", store)

    def headers(key):
        bucket, _, key = (store / key).path.partition("/")
        head = s3.fs.call_s3("head_object", Bucket=bucket, Key=key)
        return head["ContentType"], head.get("CacheControl")

    assert headers(".zmetadata") == ("application/json", "no-cache")
    tile = next(key for key in store.keys() if key.startswith("SKY/0"))  # noqa: SIM118
    assert headers(tile) == ("application/octet-stream", None)


def test_a_slow_transfer_is_not_taken_for_a_stall(run, s3, local, tmp_path):
    """A download and an upload, side by side, that each outlast the 20 s allowed for a stall."""
    files = write_series(tmp_path / "in", steps=1, subbands=1, size=1024)
    source = (s3 / "in").upload(files)
    jobs = [(source, local / "out.zarr"), (tmp_path / "in", s3 / "out.zarr")]
    with Proxy(s3.endpoint, bandwidth=150e3) as proxy:
        flags = ["--endpoint-url", proxy.url, "--no-sky-coords", "--chunk-lm", 0, "--json"]
        for process in [run.start("convert", *job, *flags) for job in jobs]:
            report = process.wait().json
            assert report["seconds"] > 21
            assert [side["retries"] for side in report["requests"].values()] == [0, 0]
    for _, store in jobs:
        assert_store_holds(store, files, sky_coords=False)
