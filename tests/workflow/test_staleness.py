"""Each change recomputes exactly what it must, and ends with the tables of a home that starts from nothing."""

import os
import shutil

import pytest

from pseudosim import evaluation
from pseudosim.datasets.town.generate import write_town
from pseudosim_assets.inputs.registry import add_planner, add_source, remove
from pseudosim_assets.resources.settings import write_setting
from pseudosim_assets.results import tables as warehouse_tables
from pseudosim_assets.results.tables import publish
from pseudosim_assets.run import Request, run
from pseudosim_assets.stages import STAGES
from pseudosim_assets.survey import Survey
from tests.workflow.support import (
    SCENE_ASSETS,
    SCENES_PER_LOG,
    SECONDS,
    SEED,
    calls,
    column,
    invoke,
    invoke_json,
    stale,
    tables,
    unrun_copy,
)

ALL = 2 * SCENES_PER_LOG


@pytest.fixture
def simulated(monkeypatch):
    """The stage of every plan that is scored."""
    stages, score_case = [], evaluation.score_case
    monkeypatch.setattr(
        evaluation,
        "score_case",
        lambda case, plans, *rest: stages.extend([case.stage] * len(plans)) or score_case(case, plans, *rest),
    )
    return stages


@pytest.fixture
def kept(finished):
    (count,) = column(finished, "select count(*) from scenes where kept")
    assert 0 < count < ALL
    return count


def observations(home, stage):
    """What a planner is shown: each observation, and its partner if it has one."""
    sql = "select count(*) + count(partner_poses) from planner_outputs where planner like '%Cruise' and stage = ?"
    return column(home, sql, stage)[0]


def assert_equals_a_fresh_home(home, keep=()):
    fresh = unrun_copy(home, home.root.with_name("fresh"), keep)
    run(fresh)
    assert tables(home) == tables(fresh)
    assert stale(home) == {}


def test_touched_files_and_a_moved_home_recompute_nothing(home, finished):
    assert stale(home) == {}
    for path in home.root.rglob("*"):
        os.utime(path, (1e9, 1e9))
    assert run(home).computed == {}
    assert calls(home) == 0
    assert tables(home) == tables(finished)


def test_an_edit_that_keeps_size_and_time_is_seen(home, monkeypatch):
    monkeypatch.setattr("pseudosim_assets.resources.memo._CLOCK_TICK_NS", -1)
    assert stale(home) == {}
    weights = home.root / "pace.txt"
    before = weights.stat()
    weights.write_text("0.8")
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert stale(home)["planner_outputs"] == ALL


@pytest.mark.parametrize(("key", "value"), [("scoring.variance", "4"), ("scoring.aggregation", "mean")])
def test_weighting_the_starts_needs_no_planner_and_no_simulation(home, finished, simulated, kept, key, value):
    write_setting(home, key, value)
    assert Survey(home).tallies()["final_scores"].causes == {f"{key} changed": kept}
    assert stale(home) == run(home).computed == {"final_scores": kept, "leaderboard": kept}
    assert (calls(home), simulated) == (0, [])
    assert tables(home)["final_scores"] != tables(finished)["final_scores"]
    assert_equals_a_fresh_home(home)


def test_a_weight_needs_no_planner_and_no_simulation(home, finished, simulated, kept):
    write_setting(home, "scoring.weights.ep", "5")
    assert stale(home) == {}
    write_setting(home, "scoring.weights.ep", "1")
    assert stale(home) == run(home).computed == dict.fromkeys(("stage_scores", "final_scores", "leaderboard"), kept)
    assert (calls(home), simulated) == (0, [])
    assert tables(home)["stage_scores"] != tables(finished)["stage_scores"]
    assert_equals_a_fresh_home(home)


@pytest.mark.parametrize(
    ("file", "old", "new"), [("cruise.py", "boost=0.0", "boost=0.1"), ("gait.py", "/ 2", "/ 3"), ("pace.txt", "9", "7")]
)
def test_a_changed_planner_is_the_only_one_to_run(home, finished, simulated, kept, file, old, new):
    (home.root / file).write_text((home.root / file).read_text().replace(old, new))
    assert Survey(home).tallies()["final_scores"].causes == {"planner cruise.py:Cruise changed": kept}
    expected = {"planner_outputs": ALL, "stage_scores": kept, "final_scores": kept, "leaderboard": ALL}
    assert stale(home) == run(home).computed == expected
    assert len(simulated) == column(home, "select count(*) from stage_scores where planner like '%Cruise'")[0]
    assert tables(home)["final_scores"] != tables(finished)["final_scores"]
    assert_equals_a_fresh_home(home)


def test_other_parameters_are_another_planner_and_a_removed_one_leaves(home, finished, simulated, kept):
    add_planner(home, f"{home.root}/cruise.py:Cruise(boost=0.2)")
    run(home)
    assert len(simulated) == column(home, "select count(*) from stage_scores where planner like '%boost%'")[0]
    remove(home, [f"{home.root}/cruise.py:Cruise(boost=0.2)"])
    assert run(home).computed.keys() == {"leaderboard"}
    assert tables(home) == tables(finished)


def test_a_planner_that_never_ran_leaves_no_empty_leaderboard_behind(home, finished):
    add_planner(home, "idm")
    publish(Survey(home), anew=True)
    remove(home, ["idm"])
    run(home)
    assert tables(home) == tables(finished)


def test_the_grid_calls_no_planner_in_stage_one(home, simulated):
    write_setting(home, "starts.lateral_step_m", "1")
    assert run(home).computed.keys() == {
        "start_states",
        "planner_outputs",
        "stage_scores",
        "final_scores",
        "leaderboard",
    }
    assert calls(home) == observations(home, stage=2) > 0
    assert set(simulated) == {2}
    assert_equals_a_fresh_home(home)


def test_while_banks_are_stale_only_scenes_that_could_have_scores_count(home, kept):
    write_setting(home, "starts.min_starts", "500")
    run(home)
    (too_late,) = column(home, "select count(*) from scenes where reason = 'log ends within 8 s'")
    write_setting(home, "starts.min_starts", "1")
    causes = Survey(home).tallies()["final_scores"].causes
    assert causes == {"the sampling grid changed, so a filtered scene may pass now": ALL - too_late}
    assert too_late and stale(home) == run(home).computed


@pytest.mark.parametrize(("option", "asset"), [("cameras", "reconstructions"), ("closed-loop", "closed_loop_scores")])
def test_an_extra_is_kept_up_until_it_is_turned_off_and_its_results_come_back(home, option, asset):
    scene, other = column(home, "select scene from scenes where kept limit 2")
    invoke(home, "run", f"--{option}", "--scene", scene, "--scene", other)
    invoke(home, "run", f"--no-{option}", "--scene", other)
    invoke(home, "run")
    assert column(home, f"select distinct scene from {asset}") == [scene]
    invoke(home, "run", f"--no-{option}")
    assert column(home, f"from {asset}") == []
    assert invoke_json(home, "run", f"--{option}", "--scene", scene)["computed"].keys() == {"leaderboard"}
    assert column(home, f"select distinct scene from {asset}") == [scene]


def test_only_the_tables_that_changed_are_read_from_the_store(home, monkeypatch):
    read, fresh_rows = set(), warehouse_tables._fresh_rows
    monkeypatch.setattr(warehouse_tables, "_fresh_rows", lambda state, name: read.add(name) or fresh_rows(state, name))
    write_setting(home, "scoring.variance", "4")
    write_setting(home, "compute.workers", "2")
    monkeypatch.delattr("pseudosim_assets.resources.compute._pool")  # weighing the starts is not worth a pool
    run(home)
    assert read == {"final_scores"}


def test_the_grid_needs_no_reconstruction(home):
    assert run(home, Request(cameras=True)).computed["reconstructions"] == ALL
    write_setting(home, "starts.lateral_step_m", "1")
    assert "reconstructions" not in stale(home) | run(home).computed


def test_scenes_that_a_grid_filters_come_back_without_stage_one(home, finished):
    write_setting(home, "starts.min_starts", "500")
    run(home)
    assert (tables(home)["leaderboard"], calls(home)) == ([], 0)
    write_setting(home, "starts.min_starts", "5")
    run(home)
    assert calls(home) == 0
    assert tables(home) == tables(finished)


def test_a_new_log_costs_its_own_scenes_and_changes_no_bank(home, finished):
    write_town(home.root / "town", 3, SEED, seconds=SECONDS)
    assert stale(home) == run(home).computed == dict.fromkeys((*SCENE_ASSETS, "leaderboard"), SCENES_PER_LOG)
    assert all(row in tables(home)["start_states"] for row in tables(finished)["start_states"][::7])
    assert_equals_a_fresh_home(home, keep=["motion_library"])
    shutil.rmtree(home.root.with_name("fresh"))
    assert run(home, Request(rebuild=("town",))).computed["start_states"] == 3 * SCENES_PER_LOG
    assert_equals_a_fresh_home(home)


def test_a_changed_log_costs_its_own_scenes(home, finished):
    first = min((home.root / "town").iterdir())
    (other,) = write_town(home.root.with_name("other"), 1, SEED + 1, seconds=SECONDS)
    shutil.rmtree(first)
    other.rename(first)
    assert run(home).computed["scenes"] == SCENES_PER_LOG
    assert tables(home)["start_states"] != tables(finished)["start_states"]
    assert_equals_a_fresh_home(home, keep=["motion_library"])


def test_a_removed_log_leaves_the_tables(home):
    shutil.rmtree(gone := min((home.root / "town").iterdir()))
    assert stale(home) == run(home).computed == {"leaderboard": SCENES_PER_LOG}
    assert gone.name not in column(home, "select log from scenes")
    assert_equals_a_fresh_home(home, keep=["motion_library"])


def test_a_source_that_is_away_or_moved_loses_nothing(home, finished):
    moved = home.root.with_name("disk") / "town"
    moved.parent.mkdir()
    (home.root / "town").rename(moved)
    (failure,) = run(home).failed
    assert "does not exist" in failure.error
    add_source(home, moved)
    assert run(home).computed.keys() == {"leaderboard"}
    assert tables(home) == tables(finished)


def test_new_logic_recomputes_its_stage_and_those_after(home, monkeypatch, kept):
    monkeypatch.setattr(type(STAGES["stage_scores"]), "logic", 1000)
    assert run(home).computed == dict.fromkeys(("stage_scores", "final_scores", "leaderboard"), kept)
    assert calls(home) == 0


def test_a_partial_run_ranks_planners_only_on_scenes_that_all_have(home, kept):
    scene = column(home, "select scene from scenes where kept")[0]
    add_planner(home, "stand-still")
    assert run(home, Request(scenes=(scene,))).computed["final_scores"] == 1
    assert column(home, "select scenes from leaderboard") == [1, 1, 1]
    assert column(home, "select count(*) from final_scores") == [2 * kept + 1]


def test_another_protocol_calls_no_planner_and_is_ranked_apart(home):
    write_setting(home, "scoring.protocols", "paper, navsim-v2, navsim-v1")
    assert "planner_outputs" not in run(home).computed
    assert column(home, "select protocol from leaderboard") == [*["navsim-v1"] * 2, *["navsim-v2"] * 2, *["paper"] * 2]
    assert column(
        home, "select distinct score = stage1 and stage2 is null from final_scores where protocol = 'navsim-v1'"
    ) == [True]
    assert column(home, "select distinct protocol from leaderboard where coalesce(stage1_tlc, stage1_lk) is null") == [
        "navsim-v1"
    ]
    assert [table.count("TLC") for table in invoke(home, "run").split("town, protocol")[1:]] == [0, 1, 1]
