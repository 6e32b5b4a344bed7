"""Many writers: array jobs, saved plans, and plain runs that race."""

import random
import signal
import time

import pytest
from support.places import Place
from support.scenes import Reader, untouched, visible_steps
from support.sky import write_series, write_snapshot
from support.stores import assert_same_arrays, assert_store_holds


@pytest.fixture
def store(local):
    return local / "out.zarr"


def test_tasks_in_any_order_give_the_store_of_one_run(run, target, layout, local, tmp_path):
    files = write_series(tmp_path, steps=10)
    # Only the last share has this subband, and the first task to arrive must allow for it.
    files.append(write_snapshot(tmp_path, 9, 2))
    command = ["convert", tmp_path, target, *layout, "--json", "--task"]
    waiting = run(*command, "1/3")
    assert waiting.json["steps_visible"] == 0 and "earlier tasks" in waiting.noticed
    assert run(*command, "1/3").json["planes_written"] == 0
    reports = [waiting.json, run(*command, "0/3").json]
    assert visible_steps(target) == sum(report["steps_written"] for report in reports)
    reports.append(run(*command, "2/3").json)
    assert sum(report["planes_written"] for report in reports) == len(files)
    assert_store_holds(target, files)
    run("convert", tmp_path, local / "once.zarr", *layout)
    assert_same_arrays(target, local / "once.zarr")
    with untouched(target):
        run(*command, "0/3")


def test_a_job_appends_and_its_shares_divide_the_full_list(run, store, layout, tmp_path):
    files = write_series(tmp_path, steps=12)
    run("convert", *files[:8], store, *layout)
    written = [
        run("convert", tmp_path, store, "--task", f"{index}/4", "--json").json["steps_written"]
        for index in (3, 0, 2, 1)
    ]
    assert written == [3, 0, 3, 2]
    assert_store_holds(store, files)


def test_more_tasks_than_steps(run, store, tmp_path):
    files = write_series(tmp_path)
    for index in reversed(range(5)):
        run("convert", tmp_path, store, "--task", f"{index}/5")
    assert_store_holds(store, files)


def test_a_task_without_steps_fixes_the_shares_of_the_others(run, store, tmp_path):
    early, *files = write_series(tmp_path, steps=4, subbands=1)
    command = ["convert", *files, store, "--chunks", "time=3", "--json", "--task"]
    assert run(*command, "0/2").json["planes_written"] == 0
    # A step in front would move one of the job's steps into the share that is over.
    run("convert", early, store, status=1)
    run(*command, "1/2")
    assert_store_holds(store, files)


def test_an_overlapping_different_plan_is_refused(run, target, tmp_path):
    files = write_series(tmp_path, steps=4)
    run("convert", tmp_path, target, "--task", "1/2")
    with untouched(target):
        run("convert", *files[2:], target, "--task", "0/2", status=1).says("recover")
    run("convert", tmp_path, target, "--task", "0/2")
    assert_store_holds(target, files)


def test_recover_publishes_past_a_task_that_never_ran(run, target, layout, tmp_path):
    files = write_series(tmp_path, steps=6)
    run("convert", tmp_path, target, *layout, "--task", "1/2")
    run("recover", target, "--publish")
    sky = target.open().SKY
    assert sky[:3].isnull().all() and sky[3:].notnull().all() and len(sky) == 6
    run("convert", tmp_path, target, "--fill-gaps")
    assert_store_holds(target, files)


def slurm(index):
    ids = {"ID": 10 + 5 * index, "MIN": 10, "MAX": 15, "STEP": 5, "COUNT": 2}
    return {f"SLURM_ARRAY_TASK_{name}": value for name, value in ids.items()}


SCHEDULERS = {
    "aws": ("auto/2", lambda index: {"AWS_BATCH_JOB_ARRAY_INDEX": index}),
    "kubernetes": ("auto/2", lambda index: {"JOB_COMPLETION_INDEX": index}),
    "slurm": ("auto", slurm),
    "google": ("auto", lambda index: {"BATCH_TASK_INDEX": index, "BATCH_TASK_COUNT": 2}),
    "cloud_run": ("auto", lambda index: {"CLOUD_RUN_TASK_INDEX": index, "CLOUD_RUN_TASK_COUNT": 2}),
}


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_task_auto_reads_the_schedulers_variables(run, store, tmp_path, scheduler):
    files = write_series(tmp_path, steps=4)
    task, variables = SCHEDULERS[scheduler]
    for index in range(2):
        env = {name: str(value) for name, value in variables(index).items()}
        run("convert", tmp_path, store, "--task", task, env=env)
        assert_store_holds(store, files[: 4 * (index + 1)])


def test_task_auto_names_what_it_lacks(run, store, tmp_path):
    write_series(tmp_path)
    command = ["convert", tmp_path, store, "--task", "auto"]
    run(*command, status=2).says("--task")
    run(*command, env={"JOB_COMPLETION_INDEX": "0"}, status=2).says("auto/")


def test_a_task_of_a_saved_plan_reads_only_its_own_files(run, s3, proxy, tmp_path):
    files = write_series(tmp_path / "in", steps=4)
    source, store, plan = (s3 / "in").upload(files), s3 / "out.zarr", s3 / "plan.json"
    run("plan", source, store, "--save", plan, "--chunk-lm", 16)
    assert store.keys() == []
    source.upload(write_series(tmp_path / "later", steps=[4]))
    run("convert", "--plan", plan, "--task", "1/2", "--endpoint-url", proxy.url)
    read = {request.path.rpartition("/")[2] for request in proxy.log if "/in/" in request.path}
    assert read == {file.name for file in files[4:]}
    run("convert", "--plan", plan, "--task", "0/2")
    assert assert_store_holds(store, files).SKY.encoding["chunks"] == (1, 1, 1, 16, 16)


def test_a_saved_plan_runs_from_another_folder(run, local, tmp_path):
    files = write_series(tmp_path / "in")
    run("plan", "in", "out.zarr", "--save", "plan.json", cwd=tmp_path)
    run("convert", "--plan", tmp_path / "plan.json", cwd=local.path)
    assert_store_holds(Place(str(tmp_path / "out.zarr")), files)


def test_a_saved_plan_notices_a_changed_file(run, store, tmp_path):
    files = write_series(tmp_path / "in")
    run("plan", tmp_path / "in", store, "--save", tmp_path / "plan.json")
    write_snapshot(tmp_path / "in", 1, 1, seed=1)
    run("convert", "--plan", tmp_path / "plan.json", status=1).says(files[-1], "changed")
    assert visible_steps(store) <= 1


def test_a_file_that_is_no_plan(run, tmp_path):
    (tmp_path / "plan.json").write_text('{"cut": ')
    run("convert", "--plan", tmp_path / "plan.json", status=1).says("plan.json")


def test_racing_runs_of_one_command_all_succeed(run, target, layout, tmp_path):
    files = write_series(tmp_path, steps=6)
    with Reader(target, tmp_path, subbands=2):
        for process in [run.start("convert", tmp_path, target, *layout) for _ in range(4)]:
            process.wait()
    assert_store_holds(target, files)


def test_racing_runs_of_different_steps_lose_none(run, target, layout, tmp_path):
    shares = [write_series(tmp_path, steps=[index, index + 4]) for index in range(4)]
    flags = [*layout, "--allow-unsorted"]
    for process in [run.start("convert", *files, target, *flags) for files in shares]:
        process.wait()
    assert_store_holds(target, tmp_path.iterdir(), ascending=False)


def test_a_crowd_of_tasks_some_killed_and_some_doubled(run, target, layout, local, long, tmp_path):
    chance = random.Random(1)
    for tasks in (8, 16, 32) if long else (6,):
        folder, steps = tmp_path / str(tasks), 3 * tasks
        write_series(folder, steps=steps)
        command = ["convert", folder, target, *layout, "--json", "--task"]
        with Reader(target, folder, subbands=2) as reader:
            doubled = chance.sample(range(tasks), tasks // 4)
            crowd = [run.start(*command, f"{i}/{tasks}") for i in [*range(tasks), *doubled]]
            killed = 0
            for index in chance.sample(range(tasks), tasks // 4):
                time.sleep(chance.uniform(0, 0.3))
                crowd[index].signal(signal.SIGKILL)
                killed += crowd[index].wait(status=None).status != 0
                crowd[index] = run.start(*command, f"{index}/{tasks}")
            retries = sum(process.wait().json["swap_retries"] for process in crowd)
        print(f"{tasks} tasks, {killed} killed: {retries / steps:.2f} swap retries a step")
        assert reader.steps == steps and retries / steps < tasks
        run("convert", folder, local / f"{tasks}.zarr", *layout)
        assert_same_arrays(target, local / f"{tasks}.zarr")
        target.delete()
