"""The correlation study, small, through the command line."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from pseudosim import open_dataset
from pseudosim.datasets.town.generate import write_town
from pseudosim.errors import InputError
from pseudosim.scene.scene import NOW
from pseudosim.studies import evidence
from pseudosim.studies.agreement import estimate, pearson, resampled_means, spearman
from pseudosim.studies.correlation import analyse
from pseudosim.studies.methods import ABLATIONS
from pseudosim.studies.population import LEFT_OUT, population
from pseudosim.studies.rescoring import Rescorer
from pseudosim.studies.sample import Sample
from pseudosim_assets.inputs.catalog import LogEntry, SceneEntry
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.settings import write_setting
from pseudosim_assets.resources.store import Stored
from pseudosim_assets.resources.warehouse import query
from pseudosim_assets.studies.correlation.design import Study, chosen
from tests.workflow import support
from tests.workflow.support import calls, column, invoke, invoke_json

STUDY = ("study", "correlation", "--small", "--scenes", 4)


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    root = tmp_path_factory.mktemp("studied")
    support.write_inputs(root, logs=4)
    home = support.register(root, ["idm"])
    write_setting(home, "scenes.every", "1")
    invoke(home, *STUDY)
    return home


@pytest.fixture
def home(studied, tmp_path):
    return Home.open(shutil.copytree(studied.root, tmp_path / "home"))


def sample_of(home):
    scenes = [Stored(path).tables() for path in sorted(home.store.glob("study_evidence/*.parquet"))]
    names = [member.spec for member in population(small=True)]
    return Sample.of(names, ([own[name] for name in names] for own in scenes if len(own[names[0]])))


def test_the_population_is_the_papers():
    families = [member.family for member in population()]
    counts = {family: families.count(family) for family in families}
    expected = {"constant-kinematics": 10, "idm": 15, "pdm-closed": 15, "plan-cnn": 22, "urban-driver": 24}
    assert counts == expected | {"baseline": 2}
    assert len({member.spec for member in population()}) == 88


def test_correlations_equal_scipys_and_the_interval_resamples_whole_logs():
    random = np.random.default_rng(1)
    a, b = random.integers(5, size=(2, 20)).astype(float)
    assert pearson(a, b) == pytest.approx(stats.pearsonr(a, b)[0])
    assert spearman(a, b) == pytest.approx(stats.spearmanr(a, b)[0])
    assert estimate(pearson(np.ones((3, 20)), b), logs=9) == (None, None, None)
    scores, logs = random.random((6, 8)), np.arange(8)
    np.testing.assert_allclose(resampled_means(scores, logs), resampled_means(scores.repeat(5, 1), logs.repeat(5)))


def test_the_report_can_be_recomputed_from_the_tables(studied):
    rows = query(
        studied,
        """select split, method, pearson, planners, corr(score, driven) as again, count(*) as counted
           from correlation_reports join correlation_planners using (study, split, method)
           join (select split, planner, avg(score) as driven from study_drives group by all) using (split, planner)
           where family <> 'baseline' group by all""",
    )
    assert {row["split"] for row in rows} == {"selection", "held-out"}
    assert {"paper", "selected", "displacement error", "hybrid"} <= {row["method"] for row in rows}
    for row in rows:
        assert (row["pearson"], row["planners"]) == (pytest.approx(row["again"]), row["counted"])
    assert column(studied, "select max(n) from (select count(distinct split) n from study_drives group by log)") == [1]
    assert column(studied, "select count(study) from closed_loop_scores") == [4 * len(population(small=True))]
    assert column(studied, "select planner from closed_loop_leaderboard") == []


@pytest.mark.parametrize("protocol", ["paper", "pseudosim-v1"])
def test_the_study_scores_as_the_workflow_does(home, protocol):
    sample = sample_of(home)
    for term in ("lk", "ec"):
        write_setting(home, f"scoring.weights.{term}", "0")
    scenes = [word for scene in sample.scenes for word in ("--scene", scene)]
    others = [sample.planners[row] for row in (0, 1, -1)]
    planners = [word for planner in others for word in ("--planner", planner)]
    invoke(home, "run", "--protocol", protocol, "--closed-loop", *scenes, *planners)
    rows = query(
        home,
        """select planner, scene, final_scores.score, closed_loop_scores.score as driven
           from final_scores join closed_loop_scores using (planner, scene)
           anti join (from stage_scores where tlc < 1) using (planner, scene)""",
    )
    scores = Rescorer(sample).scores(next(method for method in ABLATIONS if method.name == protocol))
    assert len(rows) >= 8
    for row in rows:
        place = sample.planners.index(row["planner"]), sample.scenes.tolist().index(row["scene"])
        assert scores[place] == pytest.approx(row["score"], abs=1e-4)
        assert sample.first["closed_score"][place] == pytest.approx(row["driven"], abs=1e-6)


def test_a_new_aggregation_calls_no_planner_and_no_simulator(home, monkeypatch):
    monkeypatch.delattr(evidence, "gather")
    assert invoke_json(home, *STUDY)[0]["computed"] == {}
    write_setting(home, "scoring.aggregation", "mean")
    assert invoke_json(home, "status")["correlation_reports"] == {"fresh": 0, "stale": 4, "missing": 0}
    (report,) = invoke_json(home, *STUDY)
    assert report["computed"] == {"correlation_reports": 4}
    held_out = {row["method"]: row["pearson"] for row in report["rows"] if row["split"] == "held-out"}
    assert held_out["configured"] == held_out["mean"] != held_out["paper"]
    assert report["caution"].startswith("Only 3 held-out scenes")


def test_a_users_planner_joins_and_is_run_again_only_when_it_changes(home):
    joined = (*STUDY, "--planner", f"{home.root}/cruise.py:Cruise")
    selected = invoke_json(home, *STUDY)[0]["selected"]
    assert invoke_json(home, *joined)[0]["selected"] == selected
    assert calls(home) > 4 * 79
    assert column(home, "select distinct planners from correlation_reports") == [10]
    invoke(home, *joined)
    assert calls(home) == 0
    (home.root / "pace.txt").write_text("0.5")
    invoke(home, *joined)
    assert calls(home) > 0
    with pytest.raises(InputError, match="human cannot join"):
        invoke(home, *STUDY, "--planner", "human")


FAULTY = """
import os, time
from pathlib import Path

from cruise import Cruise


class Faulty(Cruise):
    def plan(self, observations):
        if any(abs(seen.ego.speed - {speed}) < 1e-9 for seen in observations):
            {fault}
        return super().plan(observations)
"""


@pytest.mark.parametrize(("fault", "message"), [("os._exit(3)", "code 3"), ("time.sleep(600)", "no answer within 2 s")])
def test_a_planner_that_dies_or_hangs_costs_only_that_scene(home, fault, message):
    """It fails on one scene's real observation, which is also where its closed-loop drive begins."""
    scene = column(home, "select scene from study_drives where split = 'selection'")[0]
    speed = np.hypot(*open_dataset(home.root / "town").scene(scene).ego[NOW, 3:5])
    (home.root / "faulty.py").write_text(FAULTY.format(speed=speed, fault=fault))
    write_setting(home, "planners.timeout_s", "2")
    with pytest.raises(InputError, match=f"Faulty failed in scene {scene}: .*{message}"):
        invoke(home, *STUDY, "--planner", f"{home.root}/faulty.py:Faulty")
    failures = (
        "select failures from correlation_planners where planner like '%Faulty' and method = 'paper' order by split"
    )
    assert column(home, failures) == [0, 2]


def test_a_new_log_costs_its_own_scenes(tmp_path):
    support.write_inputs(tmp_path, logs=1)
    write_town(tmp_path / "town", 1, 11, seconds=10)
    home, study = support.register(tmp_path, []), ("study", "correlation", "--small")
    gathered = invoke_json(home, *study)[0]["computed"]["study_evidence"]
    before = query(home, "select * exclude split from study_drives")
    write_town(tmp_path / "town", 2, 11, seconds=10)
    assert invoke_json(home, *study)[0]["computed"]["study_evidence"] == 2 < gathered  # a log of 10 s has two
    after = query(home, "select * exclude split from study_drives")
    assert len(after) > len(before) and all(row in after for row in before)


def test_in_a_capped_study_a_new_log_displaces_only_as_many_scenes_as_it_gives():
    def drawn(count):
        logs = [
            LogEntry("any", SimpleNamespace(name=f"{log}"), "", tuple(SceneEntry("", f"{log} {n}") for n in range(40)))
            for log in range(count)
        ]
        return {pick.scenes[0].token for own in chosen(Study("any", 100), logs).values() for pick in own}

    before, after = drawn(19), drawn(20)
    assert len(before) == len(after) == 100
    assert {token.split()[0] for token in after - before} == {"19"} and len(after - before) == 5


def test_held_out_logs_and_the_left_out_family_have_no_say_in_the_selection(studied):
    sample, changed = sample_of(studied), sample_of(studied)
    families = {spec: LEFT_OUT if family == "idm" else family for family, spec in population(small=True)}
    winner = analyse({"selection": sample, "held-out": sample}, families).winner
    changed.first["closed_score"][[families[name] == LEFT_OUT for name in changed.planners]] = 0
    assert analyse({"selection": changed, "held-out": sample}, families).winner == winner
    changed.first["closed_score"][:] = 1 - sample.first["closed_score"]
    assert analyse({"selection": sample, "held-out": changed}, families).winner == winner
    assert analyse({"selection": changed, "held-out": sample}, families).winner != winner


def test_a_damaged_scene_is_gathered_again(home):
    before = query(home, "from correlation_reports order by all")
    file = min(home.store.glob("study_evidence/*.parquet"), key=lambda path: path.stat().st_size)
    file.write_bytes(file.read_bytes()[:500])
    assert invoke_json(home, *STUDY)[0]["computed"]["study_evidence"] == 1
    assert query(home, "from correlation_reports order by all") == before


def test_one_log_is_refused(tmp_path):
    support.write_inputs(tmp_path, logs=1)
    with pytest.raises(InputError, match="needs two logs"):
        invoke(support.register(tmp_path, []), *STUDY)
