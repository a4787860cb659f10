from dataclasses import dataclass, fields, is_dataclass

import numpy as np
import pytest
import shapely

from pseudosim.datasets import remembered
from pseudosim.datasets.dataset import LogHandle
from tests.datasets.crossroads import drive


@dataclass(frozen=True)
class Counted(LogHandle):
    reads: list

    def files(self):
        return []

    def read(self):
        self.reads.append(drive(name=self.name))
        return self.reads[-1]


def assert_same(one, other):
    if is_dataclass(one):
        for field in fields(one):
            assert_same(getattr(one, field.name), getattr(other, field.name))
    elif isinstance(one, np.ndarray):
        assert one.dtype.kind == other.dtype.kind
        np.testing.assert_array_equal(*(shapely.to_wkb(a) if a.dtype == object else a for a in (one, other)))
    else:
        assert one == other


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(remembered, "SLOW_S", 0)
    return Counted("straße", tmp_path, [])


def read(source, key="a"):
    remembered._road.cache_clear()
    return remembered.RememberedLog(source.name, source.path, source, source.path, key).read()


def test_a_slow_log_is_read_once_for_each_key(source):
    assert_same(read(source), read(source))
    assert len(source.reads) == 1
    read(source, "b")
    assert len(source.reads) == 2
    assert len(list(source.path.glob("map-*"))) == 1


@pytest.mark.parametrize("kind", ["log", "map"])
def test_a_damaged_or_missing_file_is_made_again(source, kind):
    first = read(source)
    (file,) = source.path.glob(f"{kind}-*")
    content = bytearray(file.read_bytes())
    content[-50] ^= 1
    for harm in (lambda: file.write_bytes(content), file.unlink, lambda: None):
        harm()
        assert_same(first, read(source))
    assert len(source.reads) == 3


def test_the_folder_keeps_to_its_size(source, monkeypatch):
    read(source)
    monkeypatch.setattr(remembered, "MOST_BYTES", size := sum(file.stat().st_size for file in source.path.iterdir()))
    for key in "bcd":
        read(source, key)
    assert sum(file.stat().st_size for file in source.path.iterdir()) <= size
