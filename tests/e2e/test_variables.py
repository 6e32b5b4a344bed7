"""Options from FITS2ZARR_* variables, and logs as JSON lines."""

import json
import re

import pytest
from support.places import Place
from support.sky import write_series
from support.stores import assert_store_holds


def variables(run, command):
    """By the command's help, which must name the variable of each option."""
    text = run(command, "--help").stdout
    options = set(re.findall(r"^ {2,6}(?:-\w, )?--([\w-]+)", text, re.MULTILINE)) - {"help"}
    names = {f"FITS2ZARR_{option.upper().replace('-', '_')}" for option in options}
    assert names == set(re.findall(r"\[env:\s+(\w+)\]", text))
    return names


@pytest.fixture
def store(tmp_path):
    return Place(str(tmp_path / "out.zarr"))


def test_every_option_of_every_command_reads_its_variable(run):
    listing = run("--help").stdout.partition("Commands:")[2].partition("\n\n")[0]
    commands = set(re.findall(r"^  (\w+)", listing, re.MULTILINE)) - {"help"}
    assert {"convert", "plan", "verify", "check"} <= commands
    for command in commands:
        assert "invalid" not in run(command, status=None).stderr
        for name in variables(run, command):
            # No option takes a value that is not text.
            run(command, env={name: "\udcff"}, status=2).says("invalid")


def test_values_switches_and_lists_take_effect_and_flags_win(run, store, tmp_path):
    write_series(tmp_path / "in")
    env = {
        "FITS2ZARR_CHUNK_LM": "16",
        "FITS2ZARR_NO_SKY_COORDS": "True",
        "FITS2ZARR_FREQUENCIES": "20.2771MHz,24.8708MHz,50MHz",
        "FITS2ZARR_JSON": "1",
        "FITS2ZARR_LOG_LEVEL": "debug",
    }
    result = run(
        "--log-level", "error", "convert", tmp_path / "in", store, "--chunk-lm", 8, env=env
    )
    assert result.json["steps_written"] == 2 and result.stderr == ""
    dataset = store.open()
    assert dataset.sizes["frequency"] == 3 and "declination" not in dataset
    assert dataset.SKY.encoding["chunks"][-1] == 8


def test_empty_and_false_variables_are_unset(run, store, tmp_path):
    files, plan = write_series(tmp_path / "in"), tmp_path / "plan.json"
    env = dict.fromkeys(variables(run, "convert") | variables(run, "plan"), "")
    run("plan", tmp_path / "in", store, "--save", plan, "--chunks", "l=16,m=16", env=env)
    for off in ("", "false", "0", "No", "OFF"):
        env |= {f"FITS2ZARR_{name}": off for name in ("WATCH", "PUBLISH", "DISCARD_COMPLETE")}
        run("convert", "--plan", plan, env=env)
        run("recover", store, env=env)
        run("recover", store, "--release", env=env)
    assert_store_holds(store, files)


def test_errors_name_the_variable(run, store, tmp_path):
    for name, value, flags in [
        ("FITS2ZARR_REBUILD", "flase", []),
        ("FITS2ZARR_THREADS", "many", []),
        ("FITS2ZARR_LOG_FORMAT", "xml", []),
        ("FITS2ZARR_CHUNK_LM", "16", ["--chunks", "l=8"]),
    ]:
        run("convert", tmp_path, store, *flags, env={name: value}, status=2).says(name)


def test_no_variable_is_one_that_kubernetes_sets_for_a_service(run):
    # A service named fits2zarr-src gives FITS2ZARR_SRC_PORT, FITS2ZARR_SRC_SERVICE_HOST and more.
    names = re.findall(r"FITS2ZARR_\w+", run("man").stdout)
    assert names and not [name for name in names if re.search("_PORT(_|$)|_SERVICE_HOST$", name)]


def test_json_logs_are_one_object_a_line(run, store, tmp_path):
    write_series(tmp_path / "in")
    (tmp_path / "in" / 'line\nbreak "quoted".fits').write_text("not FITS")
    command = ["convert", tmp_path / "in", store, "--log-format", "json", "--log-level", "trace"]
    failed, skipped = run(*command, status=1), run(*command, "--skip-bad")
    for result in (failed, skipped):
        lines = [json.loads(line) for line in result.stderr.splitlines()]
        assert lines and all({"timestamp", "level", "message"} <= set(line) for line in lines)
    last = json.loads(failed.stderr.splitlines()[-1])
    assert last["level"] == "ERROR" and "quoted" in last["message"]
