"""docs/osn.md, followed as a new user would."""

import json
import re
import urllib.error
import urllib.request

import pytest
import xarray as xr
from support.stores import assert_store_holds


def request(url, method="GET", data=None, **headers):
    try:
        return urllib.request.urlopen(urllib.request.Request(url, data, headers, method=method))
    except urllib.error.HTTPError as refusal:
        return refusal


@pytest.mark.usefixtures("on_path")
def test_the_page_leads_from_keys_to_an_anonymous_read(root, site, tool, monkeypatch):
    monkeypatch.setenv("HOME", str(site.folder))
    monkeypatch.delenv("AWS_CONFIG_FILE")
    page = site.fill((root / "docs/osn.md").read_text())
    store = site.fill("TARGET_ENDPOINT/TARGET_BUCKET/public/night.zarr")
    for commands in re.findall(r"```sh\n(.*?)```", page, re.DOTALL):
        assert request(f"{store}/.zmetadata").status == 403
        tool("bash", "-euc", commands, cwd=site.folder)

    monkeypatch.setenv("AWS_CONFIG_FILE", "/dev/null")
    opened, copy = {}, site.download()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], opened)
    assert_store_holds(copy, site.files)
    for name in ("over_s3", "over_http"):
        xr.testing.assert_equal(opened[name], copy.open())

    origin = {"Origin": "https://viewer.example"}
    headers = request(f"{store}/.zmetadata", **origin).headers
    assert (headers["Content-Type"], headers["Cache-Control"]) == ("application/json", "no-cache")
    assert headers["Access-Control-Allow-Origin"] == "*"
    tile = f"{store}/SKY/0.0.0.0.0"
    assert request(tile).headers["Content-Type"] == "application/octet-stream"
    asking = {"Access-Control-Request-Method": "GET", "Access-Control-Request-Headers": "range"}
    assert request(tile, "OPTIONS", **origin, **asking).status == 200

    for url in (tile, f"{store}/new"):
        assert request(url, "PUT", b"x").status == 403
    assert request(tile, "DELETE").status == 403
    site.client("TARGET").put_object(Bucket=site.names["TARGET_BUCKET"], Key="plans/a", Body=b"x")
    assert request(site.fill("TARGET_ENDPOINT/TARGET_BUCKET/plans/a")).status == 403


COMMANDS = """
check SOURCE --read-only
check STORE
plan SOURCE STORE --save OUT/plan.json
convert --plan OUT/plan.json --task 1/2
recover STORE --release --discard-complete
convert SOURCE STORE --task 1/2
recover STORE --publish
convert SOURCE STORE --fill-gaps
convert SOURCE STORE --rebuild --chunk-lm 32
inspect STORE --sizes
convert SOURCE STORE --repair
verify STORE --against SOURCE
preview STORE OUT/preview.png
export STORE OUT/fits
copy STORE OUT/copy.zarr
"""


def test_the_least_privilege_policies_are_enough_for_every_command(run, site):
    env = site.keys("JOB") | {"AWS_ENDPOINT_URL": site.endpoint}
    source, out = site.fill("s3://SOURCE_BUCKET/night"), site.fill("s3://TARGET_BUCKET/public")
    run("check", source, "--read-only", env=env, status=1)
    for side in ("SOURCE", "TARGET"):
        policy = (site.folder / f"deploy/osn/least-{side.lower()}.json").read_text()
        site.client(side).put_bucket_policy(Bucket=site.names[f"{side}_BUCKET"], Policy=policy)
    run("check", source, env=env, status=1)

    lines = COMMANDS.replace("SOURCE", source).replace("STORE", "OUT/night.zarr")
    for line in lines.replace("OUT", out).strip().splitlines():
        run(*line.split(), env=env)

    # The job's objects are its own, until the public policy is merged in.
    merged = json.loads(policy)
    public = json.loads((site.folder / "deploy/osn/public-read.json").read_text())
    merged["Statement"] += public["Statement"]
    bucket = site.names["TARGET_BUCKET"]
    site.client("TARGET").put_bucket_policy(Bucket=bucket, Policy=json.dumps(merged))
    assert request(f"{site.endpoint}/{bucket}/public/copy.zarr/.zmetadata").status == 200
    assert_store_holds(site.download("public/copy.zarr/"), site.files)
