from dataclasses import replace

import pytest

import pseudosim
from pseudosim.datasets.town.generate import write_town
from pseudosim.planners.camera.examples import TOWN_SENSORS, examples_of
from pseudosim.planners.loading import load_planner


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return write_town(tmp_path_factory.mktemp("filmed"), 1, 2, seconds=10, sensors=replace(TOWN_SENSORS, lidar_hz=2))[0]


@pytest.fixture(scope="session")
def log(folder):
    return pseudosim.open_dataset(folder).log(folder.name)


@pytest.fixture(scope="session")
def scenes(log):
    return [log.scene(token) for token in log.tokens()]


@pytest.fixture(scope="session")
def examples(log):
    return examples_of(log)


@pytest.fixture(scope="session")
def trained(folder, tmp_path_factory):
    """After 90 steps on the one log."""
    models = tmp_path_factory.mktemp("models")
    return load_planner(f"latent-transfuser(variant='narrow', effort=0.06, source='{folder}', folder='{models}')")
