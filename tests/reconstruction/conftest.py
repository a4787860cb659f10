import pytest

import pseudosim
from pseudosim.datasets.town.generate import write_town
from pseudosim.datasets.town.settings import SensorSettings
from pseudosim.reconstruction.stretches import stretch_of


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    sensors = SensorSettings(width=192, camera_hz=2, lidar_hz=2, cameras=("cam_f0", "cam_l0", "cam_r0", "cam_b0"))
    return write_town(tmp_path_factory.mktemp("town"), 1, 2, seconds=10, sensors=sensors)[0]


@pytest.fixture(scope="session")
def log(folder):
    return pseudosim.open_dataset(folder).log(folder.name)


@pytest.fixture(scope="session")
def stretch(log):
    return stretch_of(log, log.tokens()[0])
