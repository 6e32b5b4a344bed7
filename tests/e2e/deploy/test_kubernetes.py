"""The manifests, on a real API server and with their commands run as a kubelet would."""

import re
import signal

import pytest
import yaml
from support.program import wait_until
from support.scenes import visible_steps
from support.stores import assert_store_holds


@pytest.fixture
def kubectl(daemon, tool, free_ports, tmp_path):
    client, peer, port = free_ports(3)
    etcd = f"http://127.0.0.1:{client}"
    daemon(
        *f"etcd --data-dir {tmp_path}/etcd --listen-peer-urls http://127.0.0.1:{peer}".split(),
        *f"--listen-client-urls {etcd} --advertise-client-urls {etcd}".split(),
    )
    key = tmp_path / "accounts.key"
    tool("openssl", "genrsa", "-out", key)
    (tmp_path / "tokens").write_text("dummy,tester,1,system:masters\n")
    server = daemon(
        *f"""kube-apiserver --etcd-servers {etcd} --cert-dir {tmp_path} --secure-port {port}
        --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none
        --token-auth-file {tmp_path}/tokens --service-cluster-ip-range 10.0.0.0/24
        --service-account-issuer test --service-account-key-file {key}
        --service-account-signing-key-file {key}""".split()
    )
    flags = f"""--kubeconfig /dev/null --cache-dir {tmp_path}/cache --token dummy
        --server https://127.0.0.1:{port} --certificate-authority {tmp_path}/apiserver.crt"""

    def call(*arguments, status=0):
        return tool("kubectl", *flags.split(), *arguments, status=status)

    def is_ready():
        assert server.running, server.stderr
        return call("get", "namespace", "default", status=None).status == 0

    wait_until(is_ready, 180)
    return call


def test_an_api_server_accepts_the_manifests(kubectl, root, tmp_path):
    kubectl("label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")
    apply = ["apply", "--validate=strict", "--warnings-as-errors", "--filename"]
    assert kubectl(*apply, "deploy/kubernetes").stdout.count("created") == 4

    job = (root / "deploy/kubernetes/convert.yaml").read_text().replace("-convert", "-broken")
    (tmp_path / "broken.yaml").write_text(job.replace("Never", "OnFailure"))
    kubectl(*apply, tmp_path / "broken.yaml", status=1).says("restartPolicy")


def load(site, name):
    """A manifest's spec, its arguments and its variables."""
    settings, manifest = (
        yaml.safe_load((site.folder / f"deploy/kubernetes/{each}.yaml").read_text())
        for each in ("settings", name)
    )
    (container,) = manifest["spec"]["template"]["spec"]["containers"]
    assert container["envFrom"] == [{"configMapRef": settings["metadata"]}]
    env = settings["data"]
    mount = container["volumeMounts"][0]["mountPath"]
    env["AWS_CONFIG_FILE"] = env["AWS_CONFIG_FILE"].replace(mount, f"{site.folder}/deploy/osn")
    # What a service named fits2zarr would add.
    env |= {"FITS2ZARR_PORT": "tcp://127.0.0.1:80", "FITS2ZARR_SERVICE_HOST": "127.0.0.1"}
    arguments = [re.sub(r"\$\((\w+)\)", lambda name: env[name[1]], a) for a in container["args"]]
    return manifest["spec"], arguments, env


def test_the_jobs_convert(run, site):
    _, arguments, env = load(site, "plan")
    run(*arguments, env=env)
    spec, arguments, env = load(site, "convert")
    assert arguments[-1] == f"auto/{spec['completions']}"
    for index in reversed(range(spec["completions"])):
        run(*arguments, env=env | {"JOB_COMPLETION_INDEX": str(index)})
    assert_store_holds(site.download(), site.files)


def test_the_deployment_appends_until_it_is_stopped(run, site):
    _, arguments, env = load(site, "watch")
    watcher = run.start(*arguments, env=env | {"FITS2ZARR_SETTLE": "1"})

    def is_complete():
        assert watcher.running, watcher.stderr
        return visible_steps(site.download()) == 8

    wait_until(is_complete)
    watcher.signal(signal.SIGTERM)
    watcher.wait(75, timeout=10)
    assert_store_holds(site.download(), site.files)
