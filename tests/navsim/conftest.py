import pytest

from tests.navsim.small_split import small_split


@pytest.fixture
def small(tmp_path):
    return small_split(tmp_path)
