import json
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import pseudosim
from pseudosim.closed_loop.driving import closed_loop
from pseudosim.closed_loop.rollout import Course
from pseudosim.closed_loop.scenario import Scenario
from pseudosim.datasets.town.generate import write_town
from pseudosim.errors import InputError
from pseudosim.planners.calling import call_planner
from pseudosim.planners.learned import training
from pseudosim.planners.learned.planner import LearnedPlanner
from pseudosim.planners.learned.recipes import POPULATION, QUICK, RECIPES, recipe_named, recipe_of
from pseudosim.planners.learned.training import train
from pseudosim.planners.learned.weights import is_trained, weights_path
from pseudosim.planners.loading import load_planner
from pseudosim.planners.observing import observe
from pseudosim_assets.cli import app
from tests.engine.street import Actor, scene

TINY = recipe_named("plan-cnn", effort=0.002)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Shared, so that examples are extracted once."""
    return tmp_path_factory.mktemp("models")


def plans(planner, scenes):
    return np.array([plan.poses for plan in call_planner(planner, scenes)], float)


def test_the_population_is_the_papers_and_each_recipe_has_its_own_name():
    assert Counter(recipe.family for recipe in POPULATION) == {"plan-cnn": 22, "urban-driver": 24}
    assert len({replace(recipe, variant="") for recipe in RECIPES}) == len(RECIPES)
    for recipe in (*RECIPES, TINY):
        assert recipe_of(recipe.spec) == recipe
    assert recipe_of("idm") is None


def test_listing_models_imports_neither_torch_nor_numba():
    code = "import sys, pseudosim_assets.inputs.models; sys.exit('torch' in sys.modules or 'numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [("variant='best'", "only base, medium"), ("effort=0", "above 0"), ("effort=1e9", "at most"), ("size=3", "size")],
)
def test_bad_parameters_are_named(parameters, message):
    for load in (load_planner, recipe_of):
        with pytest.raises(InputError, match=message):
            load(f"plan-cnn({parameters})")


def test_every_recipe_trains_and_sees_objects_only_if_it_says_so(folder):
    scenes = [scene(), scene(Actor(15, speed=2))]
    for recipe in RECIPES:
        planner = LearnedPlanner(replace(recipe, logs=1, steps=2), folder)
        free, blocked = plans(planner, scenes)
        assert np.isfinite(free).all()
        assert np.allclose(free, blocked, atol=1e-4, rtol=0) == ("objects" not in recipe.inputs), recipe.name


def test_an_interrupted_training_resumes_to_the_same_weights(folder, tmp_path, monkeypatch):
    train([TINY], folder)
    monkeypatch.setattr(training, "CHECKPOINT_STEPS", 5)
    monkeypatch.setattr(training, "_REPORT_STEPS", 1)

    def interrupt(phase, done, total):
        if done == 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train([TINY], tmp_path, progress=interrupt)
    assert not is_trained(tmp_path, TINY)
    steps = []
    train([TINY], tmp_path, progress=lambda phase, done, total: steps.append(done))
    assert steps[0] == 10
    assert weights_path(tmp_path, TINY).read_bytes() == weights_path(folder, TINY).read_bytes()
    assert not list((tmp_path / "checkpoints").iterdir())


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-99] + bytes(99)])
def test_damaged_weights_are_made_again(folder, damage):
    train([TINY], folder)
    assert train([TINY], folder) == []
    path = weights_path(folder, TINY)
    sound = path.read_bytes()
    path.write_bytes(damage(sound))
    assert train([TINY], folder) == [TINY]
    assert path.read_bytes() == sound


@pytest.mark.parametrize("family", ["plan-cnn", "urban-driver"])
def test_even_a_quick_training_drives_better_than_constant_velocity(family, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PSEUDOSIM_MODELS", str(folder))
    planner = load_planner(f"{family}(effort={QUICK})")
    assert planner.weights[0].parent == folder
    write_town(tmp_path, 8, seed=2_000_000)
    town = pseudosim.open_dataset(tmp_path)
    picks = [(log, token) for log in map(town.log, town.handles) for token in log.tokens(16)[::10]]
    courses = [Course(Scenario.of(log, token)) for log, token in picks]
    learned, constant = (
        np.mean([result.score for result in closed_loop(each, courses)])
        for each in (planner, load_planner("constant-velocity"))
    )
    assert learned > constant + 0.1

    observations = [observe(log.scene(token), planner) for log, token in picks]
    alone = np.concatenate([planner.plan([observation]) for observation in observations])
    np.testing.assert_allclose(planner.plan_far(observations)[:, :8], alone, atol=1e-3)


@pytest.mark.parametrize("source", ["av2", "openscene"])
def test_real_logs_get_plans_that_begin_as_the_humans_do(source, shared, folder):
    dataset = pseudosim.open_dataset(shared / "data" / source)
    log = dataset.log(next(iter(dataset.handles)))
    scenes = [log.scene(token) for token in log.tokens()]
    for family in ("plan-cnn", "urban-driver"):
        found = plans(LearnedPlanner(recipe_named(family, effort=QUICK), folder), scenes)
        assert np.abs(found - [each.human_plan for each in scenes])[:, 0].max() < 1


def test_a_home_trains_once_and_mends_damaged_weights_without_replanning(tmp_path, monkeypatch):
    monkeypatch.setenv("PSEUDOSIM_MODELS", str(tmp_path / "elsewhere"))
    home = tmp_path / "home"

    def command(*arguments):
        result = CliRunner().invoke(app, [*map(str, arguments), "--home", str(home)], catch_exceptions=False)
        assert result.exit_code == 0
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    write_town(tmp_path / "town", 1, seed=2_000_000, seconds=10)
    command("add", tmp_path / "town")
    command("config", "compute.workers", 1)
    command("config", "scenes.every", 8)
    first = command("run", "--planner", TINY.spec, "--json")
    assert first["computed"]["learned_models"] == first["computed"]["planner_outputs"] == 1 and not first["failed"]
    assert command("run", "--json")["computed"] == {}

    path = weights_path(home / "models", TINY)
    path.write_bytes(path.read_bytes()[:-99] + bytes(99))
    assert command("status", "--json")["learned_models"] == {"fresh": 0, "stale": 1, "missing": 0}
    assert command("run", "--json")["computed"] == {"learned_models": 1}

    shutil.rmtree(home / "models")
    assert command("status", "--json")["learned_models"] == {"fresh": 0, "stale": 0, "missing": 1}
    assert not (home / "models").exists() and not (tmp_path / "elsewhere").exists()
