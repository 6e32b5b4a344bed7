"""`kill -9` at random moments, under the eyes of a reader."""

import json
import random
import signal
import time

from support.scenes import Reader
from support.sky import write_series
from support.stores import assert_store_holds


def journal(store):
    try:
        return json.loads((store / "fits2zarr.json").read())
    except FileNotFoundError:
        return None


def rehearse(run, store, layout, folder):
    """The seconds that a whole run takes, so that kills can fall anywhere in one."""
    write_series(folder, steps=1)
    seconds = run("convert", folder, store, *layout, "--json").json["seconds"]
    store.delete()
    return seconds


def kill_repeatedly(run, store, layout, folder, kills):
    """Each run gets a new step, so that it has work to be killed at. Returns the files."""
    chance, files = random.Random(kills), []
    command = ["convert", folder, store, *layout]
    killed = midway = steps = 0
    span = rehearse(run, store, layout, folder)
    with Reader(store, folder, subbands=2) as reader:
        while killed < kills:
            files += write_series(folder, steps=[steps])
            steps += 1
            before, process = journal(store), run.start(*command)
            # Most of a small run is its start, so most kills count from its first write.
            if chance.random() < 0.75:
                while process.running and journal(store) == before:
                    time.sleep(0.005)
            time.sleep(chance.uniform(0, span))
            process.signal(signal.SIGKILL)
            result = process.wait(status=None)
            assert result.status in (0, -signal.SIGKILL), result.stderr
            if result.status:
                killed += 1
                after = journal(store)
                midway += bool(
                    after and (after["flights"] or after["published"] != after["committed"])
                )
            # This settles where about one run in five reaches its end.
            span *= 1.15 if result.status else 0.57
        run(*command)
    print(f"{killed} kills, {midway} with work in flight; {steps} steps; {reader.opens} opens")
    assert midway and reader.steps == steps
    return files


def test_kills_lose_nothing(run, target, layout, long, tmp_path):
    files = kill_repeatedly(run, target, layout, tmp_path, 200 if long else 12)
    assert_store_holds(target, files)


def test_a_killed_store_passes_the_reference_check(run, target, long, check_store, tmp_path):
    check_store(target, kill_repeatedly(run, target, [], tmp_path, 200 if long else 12))
