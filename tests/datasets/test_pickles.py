import pickle
from pathlib import Path

import numpy as np
import pytest

from pseudosim.datasets.pickles import SIZE_LIMIT, load_pickle, unpickle
from pseudosim.errors import InputError
from pseudosim.navsim.classes import Call, official_pickle

ARRAYS = [
    np.arange(6.0).reshape(2, 3),
    np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3)),
    np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2),
    np.arange(3, dtype=">i4"),
    np.array(["vehicle", "barrier"]),
    np.array(["a", None], object),
    np.array([True]),
    np.zeros((0, 7)),
]


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_plain_data_loads_under_every_protocol(protocol):
    plain = [np.float64(0.1), np.float32(0.5), np.int64(3), np.bool_(True), np.str_("a"), np.str_(""), Path("a/b.jpg")]
    arrays, values = unpickle(pickle.dumps([ARRAYS, plain], protocol), "data")
    assert values == [0.1, 0.5, 3, True, "a", "", "a/b.jpg"]
    for loaded, array in zip(arrays, ARRAYS, strict=True):
        np.testing.assert_array_equal(loaded, array)


def test_numpy_1_spelling_loads():
    data = pickle.dumps(ARRAYS[0], 3).replace(b"numpy._core", b"numpy.core")
    np.testing.assert_array_equal(unpickle(data, "data"), ARRAYS[0])


@pytest.mark.parametrize("name", ["os.mkdir", "numpy.load", "builtins.getattr", "numpy.core.multiarray.fromfile"])
def test_a_name_off_the_list_is_refused_and_not_called(name, tmp_path):
    (tmp_path / "log.pkl").write_bytes(official_pickle([Call(name, (str(tmp_path / "made"),))]))
    with pytest.raises(InputError, match=rf"log\.pkl.*names {name}, which is forbidden"):
        load_pickle(tmp_path / "log.pkl")
    assert not (tmp_path / "made").exists()


def test_arrays_of_records_are_refused():
    with pytest.raises(InputError, match="unsupported type"):
        unpickle(pickle.dumps(np.zeros(1, [("a", object)])), "data")


def test_a_pickle_cut_anywhere_is_an_input_error():
    data = pickle.dumps({"arrays": ARRAYS[:2]})
    for length in range(len(data)):
        with pytest.raises(InputError, match="Cannot read cut as a pickle"):
            unpickle(data[:length], "cut")


def test_a_pickle_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.pkl").open("wb") as file:
        file.truncate(SIZE_LIMIT + 1)
    with pytest.raises(InputError, match="the limit for a pickle is 1,073,741,824"):
        load_pickle(tmp_path / "big.pkl")
