"""The asset `closed_loop_scores`."""

import pytest

from pseudosim import open_dataset
from pseudosim.closed_loop.driving import closed_loop
from pseudosim.closed_loop.rollout import Course
from pseudosim.closed_loop.scenario import SAMPLES, Scenario
from pseudosim.planners.loading import load_planner
from pseudosim_assets.inputs.registry import add_planner
from pseudosim_assets.resources.settings import write_setting
from pseudosim_assets.resources.warehouse import query
from pseudosim_assets.run import Request, run
from tests.workflow.support import SCENES_PER_LOG, calls, column, invoke, invoke_json, stale, tables

ALL = 2 * SCENES_PER_LOG
LATE = """
import os, time
from pathlib import Path

from cruise import Cruise


class Late(Cruise):
    asked_alone = 0

    def plan(self, observations):
        self.asked_alone += len(observations) == 1
        if self.asked_alone == 10 and not Path(__file__).with_name("mended").exists():
            {fault}
        return super().plan(observations)
"""


def test_drives_are_the_engines_and_short_scenes_have_a_reason(home, finished, monkeypatch):
    (home.root / "keen.py").write_text("from pseudosim.planners.idm import IdmPlanner\nclass Keen(IdmPlanner): ...\n")
    monkeypatch.chdir(home.root)
    monkeypatch.syspath_prepend(home.root)
    add_planner(home, "keen.py:Keen", "human")
    assert invoke_json(home, "run", "--closed-loop")["computed"]["closed_loop_scores"] == ALL
    assert "town, closed loop" in invoke(home, "run", "--closed-loop")
    rows, dataset = query(home, "from closed_loop_scores"), open_dataset(home.root / "town")
    assert len(rows) == 4 * ALL
    assert {row["reason"] for row in rows} == {None, "no 8 s of future"}
    for row in rows:
        if row["reason"]:
            assert row["score"] is None
            continue
        course = Course(Scenario.of(dataset.log_of(row["scene"]), row["scene"]))
        (expected,) = closed_loop(load_planner(row["planner"]), [course])
        assert row == row | expected._asdict() | {"score": expected.score}


def test_only_a_changed_planner_or_log_drives_again(home):
    assert run(home, Request(closed_loop=True)).computed == {"closed_loop_scores": ALL, "leaderboard": ALL}
    (driven,) = column(home, "select distinct scenes from closed_loop_leaderboard")
    assert calls(home) == driven * (SAMPLES - 1) > 0
    before, others = query(home, "from closed_loop_scores order by all"), tables(home)
    write_setting(home, "starts.min_starts", "500")
    assert "closed_loop_scores" not in run(home).computed
    assert query(home, "from closed_loop_scores order by all") == before
    assert tables(home) != others

    (home.root / "pace.txt").write_text("0.1")
    assert stale(home)["closed_loop_scores"] == run(home).computed["closed_loop_scores"] == ALL
    changed = {row["planner"] for row in query(home, "from closed_loop_scores") if row not in before}
    assert changed == {"cruise.py:Cruise"}


@pytest.mark.parametrize(
    ("fault", "message"),
    [("raise KeyError('oops')", "oops"), ("os._exit(3)", "code 3"), ("time.sleep(600)", "no answer within 3 s")],
)
def test_a_fault_during_a_drive_scores_zero_and_is_tried_again(home, fault, message):
    write_setting(home, "planners.timeout_s", "3")
    (home.root / "late.py").write_text(LATE.format(fault=fault))
    add_planner(home, f"{home.root}/late.py:Late")
    request = Request(tuple(column(home, "select scene from scenes where kept limit 1")), closed_loop=True)
    (failure,) = run(home, request).failed
    assert failure.asset == "closed_loop_scores"
    assert message in failure.error
    assert query(home, "select score, scenes from closed_loop_leaderboard where failures") == [
        {"score": 0, "scenes": 1}
    ]
    (home.root / "mended").touch()
    assert run(home, request).computed == {"closed_loop_scores": 1, "leaderboard": 1}
    assert len(set(column(home, "select score from closed_loop_scores where planner like '%.py:%'"))) == 1


def test_planners_are_ranked_over_the_same_drives(home):
    run(home, Request(closed_loop=True))
    add_planner(home, "idm")
    run(home, Request(tuple(column(home, "select min(scene) from scenes where kept"))))
    assert column(home, "select scenes from closed_loop_leaderboard") == [1, 1, 1]
