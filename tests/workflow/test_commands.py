"""The commands, the tables and the pages, as a user meets them."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely

from pseudosim import Scorer, open_dataset
from pseudosim.errors import InputError
from pseudosim_assets.cli import demo
from pseudosim_assets.inputs.registry import add_planner, add_source
from pseudosim_assets.resources.files import slug
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.settings import read_settings
from pseudosim_assets.resources.warehouse import query
from pseudosim_assets.results.soundness import check_all
from pseudosim_assets.run import run
from pseudosim_assets.survey import Survey
from tests.workflow.support import SCENES_PER_LOG, column, invoke, invoke_json, tables


def test_final_scores_follow_from_the_other_tables(finished):
    rows = query(
        finished,
        """
        with distances as (
            select f.planner, scene, f.score as stored, f.stage1, s.score,
                (x - endpoint_x) ** 2 + (y - endpoint_y) ** 2 as squared
            from final_scores f join stage_scores s using (planner, scene) join start_states using (scene, start)
            where accepted
        ), weighted as (
            select *, exp(-(squared - min(squared) over (partition by planner, scene)) / 0.2) as w from distances
        )
        select any_value(stored) as stored, any_value(stage1) * sum(w * score) / sum(w) as derived
        from weighted group by planner, scene
        """,
    )
    assert any(row["stored"] for row in rows)
    assert [row["stored"] for row in rows] == pytest.approx([row["derived"] for row in rows], abs=1e-12)
    means = column(finished, "select avg(score) from final_scores group by planner order by planner")
    assert column(finished, "select score from leaderboard order by planner") == pytest.approx(means)
    assert column(finished, "select distinct low <= score and score <= high from leaderboard") == [True]


def test_stage_one_is_what_the_engine_gives(finished):
    dataset = open_dataset(finished.root / "town")
    rows = query(finished, "from planner_outputs join stage_scores using (planner, scene, stage) where stage = 1")
    assert rows
    for row in rows:
        scores = Scorer(dataset.scene(row["scene"]), "paper").score(np.array([row["poses"]]))
        for term in ("nc", "dac", "ddc", "tlc", "ep", "ttc", "lk", "hc"):
            assert row[term] == getattr(scores, term)[0]
        assert [row["simulated_x"], row["simulated_y"]] == scores.endpoint[0].tolist()


def test_help_status_and_an_idle_run_load_nothing_heavy(home):
    invoke(home, "status")
    script = (
        "import sys; from pseudosim_assets.cli import app\n"
        "app(['--help'], standalone_mode=False)\n"
        "for command in ('status', 'run'): app([command, '--home', sys.argv[1]], standalone_mode=False)\n"
        "sys.exit(str({'dagster', 'numba', 'torch', 'duckdb', 'pandas'} & set(sys.modules) or ''))"
    )
    result = subprocess.run([sys.executable, "-c", script, home.root], capture_output=True, text=True)
    assert result.stderr.splitlines()[-1] == ""
    assert "95% interval" in result.stdout


def test_another_variance_loads_no_kernel(home):
    invoke(home, "config", "scoring.variance", "2")
    script = "import sys, pseudosim_assets.cli as cli; cli.app(standalone_mode=False); print('numba' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", script, "run", "--home", home.root], capture_output=True, text=True)
    assert "final_scores" in result.stderr and result.stdout.split()[-1] == "False"


def test_status_counts_scenes_and_says_why(home):
    assert invoke_json(home, "status")["start_states"] == {"fresh": 2 * SCENES_PER_LOG, "stale": 0, "missing": 0}
    invoke(home, "config", "starts.lateral_step_m", "1")
    invoke(home, "config", "scenes.every", "2")
    assert invoke_json(home, "status")["final_scores"] == {"fresh": 2, "stale": 4, "missing": 6}  # two end too early
    assert "the sampling grid changed (6)" in invoke(home, "status")


def test_the_leaderboard_names_changed_scoring_and_filtered_scenes(home):
    assert "protocol paper, with" not in invoke(home, "run")
    invoke(home, "config", "scoring.weights.ep", "1")
    shown = invoke(home, "run")
    (late,) = column(home, "select count from funnel where reason = 'log ends within 8 s'")
    assert f"log ends within 8 s ({late})" in shown
    for text in (shown, Path(invoke(home, "report").strip()).read_text()):
        assert "protocol paper, with weights.ep = 1.0" in text


def test_a_sources_own_defaults_reach_no_other_source_and_yield_to_the_homes(home):
    home.settings_path.write_text("")
    shutil.copytree(home.root / "town", home.root / "mine")
    add_source(home, home.root / "town", defaults={"scenes": {"every": 4}, "reconstruction": {"preset": "tiny"}})
    add_source(home, home.root / "mine")

    def presets():
        return Counter((state.log.source, state.settings.reconstruction.preset) for state in Survey(home).states())

    assert presets() == {("town", "tiny"): 6, ("mine", read_settings(home).reconstruction.preset): 24}
    assert "town has scenes.every = 4, reconstruction.preset = tiny" in invoke(home, "status")
    invoke(home, "config", "reconstruction.preset", "quick")
    assert presets() == {("town", "quick"): 6, ("mine", "quick"): 24}


def test_the_demo_leaves_a_home_in_use_alone(home):
    before = home.registry()
    with pytest.raises(InputError, match="holds your source town"):
        invoke(home, "demo", "--small")
    assert home.registry() == before


def test_the_demo_after_the_small_one_films_a_scene_of_its_own(tmp_path, monkeypatch):
    """Both write the same drive, so their scenes have the same tokens."""
    home, filmed = Home(tmp_path), []

    def stop(home, request, progress):
        filmed.append(Survey(home).state(*request.scenes).log.source)
        raise InputError("far enough")

    monkeypatch.setattr("pseudosim_assets.run.run", stop)
    monkeypatch.setattr(demo, "PLANNERS", ())
    for size, options in (("SMALL", ["--small"]), ("FULL", [])):
        monkeypatch.setattr(demo, size, replace(getattr(demo, size), logs=1, sensors=None))
        with pytest.raises(InputError, match="far enough"):
            invoke(home, "demo", *options)
    assert filmed == ["small-town", "town"]


def test_a_failed_add_makes_no_home(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        invoke(Home(tmp_path / "home"), "add", tmp_path / "nothing")
    assert not list(tmp_path.iterdir())


def test_config_keeps_comments_and_refuses_bad_values(home):
    home.settings_path.write_bytes("\ufeff[scoring]\r\nvariance = 1  # mine\r\n".encode())
    assert invoke_json(home, "config", "scoring.variance") == 1.0
    invoke(home, "config", "scoring.weights.lk", "0")
    assert "# mine" in home.settings_path.read_text()
    before = read_settings(home)
    for key, value, message in [
        ("scoring.varianse", "1", "Did you mean scoring.variance"),
        ("scoring.variance", "-1", "greater than 0"),
        ("scoring.variance", "nan", "finite"),
        ("scoring.variance", "0,5", "valid number"),
        ("scoring.weights.ep", "-5", "negative"),
        ("scoring.protocols", "paper,best", "no protocol 'best'"),
        ("starts.lateral_step_m", "0.0001", "the limit is"),
    ]:
        with pytest.raises(InputError, match=message):
            invoke(home, "config", key, value)
    assert read_settings(home) == before
    home.settings_path.write_text("[starts]\nlateral_step = 1\n")
    with pytest.raises(InputError, match=r"pseudosim.toml: .*Did you mean starts.lateral_step_m"):
        invoke(home, "status")


def test_a_newer_home_is_refused(home):
    (home.root / "home.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="needs a newer pseudosim"):
        Home.open(home.root)


@pytest.mark.parametrize(
    "sql", ["delete from scenes", "drop table scenes", "copy scenes to '{}/out.csv'", "nonsense", ""]
)
def test_sql_only_reads(home, finished, sql):
    with pytest.raises(InputError):
        invoke(home, "sql", sql.format(home.root.parent))
    assert tables(home) == tables(finished)
    assert not (home.root.parent / "out.csv").exists()


def test_a_broken_log_is_named_and_the_others_finish(home):
    broken = max((min((home.root / "town").iterdir())).glob("*.parquet"), key=lambda path: path.stat().st_size)
    broken.write_bytes(broken.read_bytes()[:200])
    (failure,) = run(home).failed
    assert broken.name in failure.error
    assert column(home, "select count(*) from scenes") == [SCENES_PER_LOG]
    assert column(home, "select count from funnel where outcome = 'unreadable logs'") == [1]


def test_a_folder_without_logs_shows_the_layouts(home, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="navsim_logs"):
        add_source(home, tmp_path / "empty")
    assert list(home.registry().sources) == ["town"]


def test_checks_notice_a_shifted_map_and_a_planner_in_other_units(home, monkeypatch):
    def failed():
        return {name for name, check in check_all(lambda sql: query(home, sql)).items() if not check["passed"]}

    assert failed() <= {"endpoints_are_in_bank"}
    (home.root / "pace.txt").write_text("30")
    run(home)
    assert failed() == {"endpoints_are_in_bank"}

    handle_type = type(next(iter(open_dataset(home.root / "town").handles.values())))
    read = handle_type.read

    def read_shifted(handle):
        log = read(handle)
        shift = 6 * np.array([np.sin(log.ego[0, 2]), -np.cos(log.ego[0, 2])])
        layers = {
            name: replace(layer, polygons=shapely.transform(layer.polygons, lambda points: points + shift))
            for name, layer in (("lanes", log.road.lanes), ("blocks", log.road.blocks), ("areas", log.road.areas))
        }
        lines = log.road.lanes.baselines
        layers["lanes"] = replace(layers["lanes"], baselines=type(lines)(lines.values + shift, lines.offsets))
        return replace(log, road=replace(log.road, **layers))

    monkeypatch.setattr(handle_type, "read", read_shifted)
    shutil.rmtree(home.store)
    (home.root / "town").rename(home.root / "shifted")
    add_source(home, home.root / "shifted", name="town")
    run(home)
    assert failed() >= {"human_drives_well", "filter_forgives_rarely", "map_is_aligned"}


def test_red_lights_alone_do_not_say_that_the_map_is_wrong(finished):
    def checks(sql):
        first = "log = (select min(log) from warehouse.scenes)"
        lit = f"with scenes as (select * replace (if({first}, 0, 1) as human_tlc) from warehouse.scenes) "
        return query(finished, lit + sql) if "from scenes" in sql or "unpivot" in sql else []

    failed = {name: check["message"] for name, check in check_all(checks).items() if not check["passed"]}
    assert list(failed) == ["filter_forgives_rarely"]
    assert "TLC is forgiven in 50% of the scenes, in 1 of 2 logs, most in town-3-0000" in failed.popitem()[1]


def test_explain_names_the_rule_the_time_and_the_weights(home):
    (home.root / "veer.py").write_text(
        "from cruise import Cruise\n\nclass Veer(Cruise):\n    def plan(self, seen):\n"
        "        return [[[4 * t, -t * t, -0.5] for t in range(1, 9)] for _ in seen]\n"
    )
    add_planner(home, planner := f"{home.root}/veer.py:Veer")
    run(home)
    row = query(home, "from final_scores where planner = ? and stage1 = 0 limit 1", [planner])[0]
    told = invoke_json(home, "explain", row["scene"], "--planner", planner)
    first, *starts = told["observations"]
    assert told["score"] == 0
    assert re.match(r"Stage 1: at \d\.\d s .*, so (NC|DAC|DDC|TLC) is 0\.", told["summary"])
    assert [start["weight"] for start in starts] == row["weights"]
    for observation in (first, *starts):
        broken = {
            term for term in ("nc", "dac", "ddc", "tlc", "ttc", "lk", "hc", "ec") if observation[term] in (0, 0.5)
        }
        assert broken == {found["rule"] for found in observation["violations"] if not found["forgiven"]} - {"ep"}
    assert ElementTree.parse(told["picture"]).find(".//{*}animateTransform") is not None
    assert "drivable area" in invoke(home, "explain", row["scene"], "--planner", planner)

    filtered = column(home, "select scene from scenes where not kept")[0]
    for scene, message in ((filtered, "was filtered: "), ("nowhere", "No source has the scene")):
        with pytest.raises(InputError, match=message):
            invoke(home, "explain", scene, "--planner", planner)
    invoke(home, "config", "scoring.variance", "2")
    for arguments in (("explain", row["scene"], "--planner", planner), ("report",)):
        with pytest.raises(InputError, match=r"scoring.variance changed"):
            invoke(home, *arguments)


def test_names_stay_text_in_paths_tables_and_pages(home, browse, monkeypatch):
    nasty = "=1+1'\"<script>document.title=666<\\script><img src=x onerror=document.title=666>[red]..."
    source = f"{nasty}</script>/../.."
    (folder := home.root / "more").mkdir()
    shutil.copytree(min((home.root / "town").iterdir()), folder / nasty)
    shutil.copy(home.root / "cruise.py", home.root / f"{nasty}.py")
    monkeypatch.chdir(home.root)
    add_source(home, folder, name=source)
    add_planner(home, planner := f"{nasty}.py:Cruise")
    outside = set(home.root.parent.iterdir())
    assert planner in invoke(home, "run")
    assert set(home.root.parent.iterdir()) == outside
    assert column(home, "select distinct source from leaderboard where planner = ? order by 1", planner) == [
        source,
        "town",
    ]
    (cell,) = list(csv.reader(io.StringIO(invoke(home, "sql", "--csv", "select min(planner) from leaderboard"))))[1]
    assert cell == f"'{planner}"

    page, errors = browse(), []
    page.on("pageerror", errors.append)
    scene = column(home, "select scene from scenes where kept and source = ?", source)[0]
    told = invoke_json(home, "explain", scene, "--planner", planner)
    ElementTree.parse(told["weights_picture"])
    for path in (told["page"], invoke(home, "report").strip()):
        assert Path(path).is_relative_to(home.root)
        page.goto(Path(path).as_uri())
        assert planner in page.inner_text("body")
        assert page.title() != "666"
        assert not page.locator("img[src=x]").count()
    assert not errors


def test_any_name_gets_its_own_plain_file_name():
    rng = np.random.default_rng(0)
    names = {"".join(rng.choice(list("aA./\\ -_é\0"), rng.integers(0, 5))) for _ in range(3000)} | {"x" * 999}
    files = {slug(name) for name in names}
    assert len(files) == len(names)
    assert all(re.fullmatch(r"[a-z0-9_-][a-z0-9_.-]{0,99}", file) for file in files)


def test_the_report_stands_alone_and_lets_one_pick_a_start(home, browse):
    add_planner(home, "stand-still", "human")
    run(home)
    path = Path(json.loads(invoke(home, "report", "--json"))["path"])
    page, requests = browse(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    ranked = query(home, "from leaderboard")
    assert page.locator(".leaderboard tr > th:first-child").all_inner_texts()[1:] == [row["planner"] for row in ranked]
    assert page.locator(".pairs strong").first.inner_text() == f"{ranked[0]['score'] - ranked[1]['score']:+.3f}"
    assert page.locator(".interval u").count() == len(ranked)

    (card := page.locator("[data-account]").first).click()
    scene, planner = card.locator("code").inner_text(), ranked[0]["planner"]
    start = query(home, "from start_weights where scene = ? and planner = ? order by weight limit 1", [scene, planner])[
        0
    ]
    before = page.inner_html(".map")
    page.get_by_label(f"Start {start['start']}:").click()
    assert page.inner_text("dialog h3").startswith(
        f"Stage 2, start {start['start']}\nweight {100 * start['weight']:.1f}%"
    )
    assert page.inner_html(".map") != before
    assert len(requests) == 1
