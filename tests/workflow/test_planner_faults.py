"""A planner that goes wrong costs only the observations on which it does."""

import json

import pytest

from pseudosim.errors import InputError
from pseudosim_assets.inputs.registry import add_planner
from pseudosim_assets.resources.settings import write_setting
from pseudosim_assets.resources.warehouse import query
from pseudosim_assets.run import Request, run
from tests.workflow.support import calls, column, command, stale, tables

FLAKY = """
import os, signal, time
from pathlib import Path

from cruise import Cruise


class Flaky(Cruise):
    def plan(self, observations):
        plans = super().plan(observations)
        broken = not Path(__file__).with_name("mended").exists()
        for index, seen in enumerate(observations):
            if broken and abs(seen.ego.speed - {speed}) < 1e-9:
                {fault}
        return plans
"""
NAME = "flaky.py:Flaky"


def add_flaky(home, fault, monkeypatch):
    """It fails at one start, which it tells by its speed."""
    (victim,) = query(
        home, "select * from start_states where accepted qualify count(*) over (partition by speed) = 1 limit 1"
    )
    (home.root / "flaky.py").write_text(FLAKY.format(speed=victim["speed"], fault=fault))
    monkeypatch.chdir(home.root)
    add_planner(home, NAME)
    return victim


def scores(home, planner):
    return query(home, "select scene, start, score from stage_scores where planner = ? order by all", [planner])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise KeyError('oops')", "KeyError: 'oops'"),
        ("plans[index][3, 0] = float('nan')", "NaN"),
        ("os._exit(3)", "exited with code 3"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "killed by SIGKILL"),
        ("time.sleep(600)", "no answer within 3 s"),
    ],
)
def test_a_fault_scores_zero_is_counted_and_is_tried_again(home, monkeypatch, fault, message):
    write_setting(home, "planners.timeout_s", "3")
    victim = add_flaky(home, fault, monkeypatch)
    (failure,) = run(home).failed
    assert (failure.planner, failure.scene) == (NAME, victim["scene"])
    assert message in failure.error
    sound = scores(home, "cruise.py:Cruise")
    is_victim = [(row["scene"], row["start"]) == (victim["scene"], victim["start"]) for row in sound]
    assert scores(home, NAME) == [row | {"score": 0} if hit else row for row, hit in zip(sound, is_victim, strict=True)]
    assert column(home, "select failures from leaderboard order by planner") == [0, 0, 1]
    assert len(set(column(home, "select scenes from leaderboard"))) == 1
    assert stale(home) == {"planner_outputs": 1}

    calls(home)
    (home.root / "mended").touch()
    assert run(home).computed == dict.fromkeys(("planner_outputs", "stage_scores", "final_scores", "leaderboard"), 1)
    assert calls(home) == 2  # the start and its partner
    assert scores(home, NAME) == sound


def test_a_planner_that_dies_of_large_batches_gets_smaller_ones(home, monkeypatch):
    (home.root / "small.py").write_text(
        "import os\nfrom cruise import Cruise\n\nclass Small(Cruise):\n"
        "    def plan(self, seen):\n        return super().plan(seen) if len(seen) < 20 else os.abort()\n"
    )
    monkeypatch.chdir(home.root)
    add_planner(home, "small.py:Small")
    assert not run(home).failed
    assert scores(home, "small.py:Small") == scores(home, "cruise.py:Cruise")


def test_a_frozen_planner_loads_and_drives(home):
    (home.root / "frozen.py").write_text(
        "from dataclasses import dataclass\nfrom pseudosim import Planner\n\n@dataclass(frozen=True)\n"
        "class Frozen(Planner):\n    def plan(self, seen):\n        return [[[0, 0, 0]] * 8] * len(seen)\n"
    )
    add_planner(home, f"{home.root}/frozen.py:Frozen")
    scenes = tuple(column(home, "select scene from scenes where kept limit 1"))
    assert not run(home, Request(scenes, closed_loop=True)).failed


def test_json_stays_pure_and_a_failure_is_a_non_zero_exit(home, monkeypatch):
    add_flaky(home, "return [[1, 2]]", monkeypatch)
    result = command(home, "run", "--json")
    assert result.returncode == 1
    assert json.loads(result.stdout)["failed"][0]["planner"] == NAME
    assert "planners print" in result.stderr
    assert f"{NAME} failed in scene" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_planner_that_does_not_load_is_not_remembered(home):
    (home.root / "fatal.py").write_text("import os\nos._exit(7)\n")
    before = home.registry()
    with pytest.raises(InputError, match=r"fatal.py:Any failed to load.*code 7"):
        add_planner(home, "idm", f"{home.root}/fatal.py:Any")
    assert home.registry() == before


def test_a_remembered_planner_that_breaks_keeps_its_results(home, finished):
    source = (home.root / "cruise.py").read_text()
    (home.root / "cruise.py").write_text("def half(")
    (failure,) = run(home).failed
    assert "SyntaxError" in failure.error
    assert column(home, "select planner from leaderboard") == ["constant-velocity"]
    (home.root / "cruise.py").write_text(source)
    assert run(home).computed.keys() == {"leaderboard"}
    assert tables(home) == tables(finished)


def test_one_name_in_two_folders_is_two_planners_and_two_spellings_are_one(home, monkeypatch):
    monkeypatch.chdir(home.root)
    add_planner(home, "./cruise.py:Cruise")
    assert len(home.registry().planners) == 2
    (other := home.root.with_name("other")).mkdir()
    for name in ("cruise.py", "gait.py", "pace.txt"):
        (other / name).write_text((home.root / name).read_text())
    monkeypatch.chdir(other)
    add_planner(home, "cruise.py:Cruise")
    assert list(home.registry().planners)[1:] == ["cruise.py:Cruise", f"{other}/cruise.py:Cruise"]
