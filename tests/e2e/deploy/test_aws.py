"""The Batch template and its script, with a stand-in for Batch and for a task's role."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml
from support.stores import assert_store_holds


class Loader(yaml.SafeLoader):
    """Reads `!Ref Name` as `${Name}`, which is how `!Sub` spells it."""


Loader.add_constructor("!Ref", lambda _, node: f"${{{node.value}}}")
Loader.add_constructor(None, lambda _, node: node.value)


@pytest.fixture
def aws(site):
    """Keeps the jobs that are submitted, and hands out the source's key as the role's."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self, **content):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        def do_POST(self):
            server.jobs.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.answer(jobId=server.jobs[-1]["jobName"])

        def do_GET(self):
            key, secret = site.keys("SOURCE").values()
            expiry = "2100-01-01T00:00:00Z"
            self.answer(AccessKeyId=key, SecretAccessKey=secret, Token="", Expiration=expiry)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.jobs, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_cfn_lint_accepts_the_template(tool):
    tool("cfn-lint", "--include-checks", "I", "--template", "deploy/aws/batch.yaml")


def test_the_submitted_jobs_convert_with_a_role_and_a_secret(root, run, site, aws, tool):
    places = "s3://SOURCE_BUCKET/night s3://TARGET_BUCKET/public/night.zarr s3://TARGET_BUCKET/p,1"
    arguments = ["stack", *site.fill(places).split(), 3, "--chunks", "l=16,m=16"]
    tool("deploy/aws/submit", *arguments, env=site.keys("JOB") | {"AWS_ENDPOINT_URL": aws.url})
    waits = [[other["jobId"] for other in job.get("dependsOn", [])] for job in aws.jobs]
    assert waits == [[], ["plan"], ["convert"]]

    template = yaml.load((root / "deploy/aws/batch.yaml").read_text(), Loader)
    container = template["Resources"]["Job"]["Properties"]["ContainerProperties"]
    key, secret = site.keys("TARGET").values()
    values = {
        "${AWS::Region}": "us-east-1",
        "${OsnEndpoint}": site.endpoint,
        "${OsnKeyArn}:access_key_id::": key,
        "${OsnKeyArn}:secret_access_key::": secret,
    }
    env = {v["Name"]: values.get(v["Value"], v["Value"]) for v in container["Environment"]}
    env |= {v["Name"]: values[v["ValueFrom"]] for v in container["Secrets"]}
    env |= {
        "AWS_CONFIG_FILE": str(root / "deploy/image/aws-config"),
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": aws.url,
        # The same server stands in for AWS S3.
        "AWS_ENDPOINT_URL": site.endpoint,
    }
    for job in aws.jobs:
        command = job.get("containerOverrides", {}).get("command") or [
            re.sub(r"^Ref::(\w+)$", r"{\1}", word).format(**job["parameters"])
            for word in container["Command"]
        ]
        size = job.get("arrayProperties", {}).get("size", 0)
        for index in [{"AWS_BATCH_JOB_ARRAY_INDEX": str(i)} for i in range(size)][::-1] or [{}]:
            run(*command, env=env | index)
    store = site.download()
    assert_store_holds(store, site.files)
    assert store.open().SKY.encoding["chunks"][-1] == 16
