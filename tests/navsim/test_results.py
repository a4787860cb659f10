import io

import numpy as np
import pandas as pd
import pytest

from pseudosim.navsim.results import one_stage_table, two_stage_table
from pseudosim.navsim.split import read_split


def read(source):
    return pd.read_csv(source, dtype={"token": str})


def test_the_published_navtest_table_is_rebuilt_from_its_rows(shared):
    published = read(shared / "data/navsim/results/ltf_sim_navtest.csv")
    rows = dict(zip(published.token[:-1], published.iloc[:-1, 3:].to_numpy(), strict=True))
    pd.testing.assert_frame_equal(
        read(io.StringIO(one_stage_table("navsim-v2", rows).to_csv())), published, atol=1e-12, rtol=0
    )


@pytest.mark.parametrize(
    ("name", "uniform"),
    [
        ("ltf_sim", (0.477499, 0.321875)),
        ("diffusiondrive_sim", (0.468253, 0.321774)),
        ("gtrs_dense_vov_sim_reward", (0.601000, 0.437223)),
    ],
)
def test_the_published_navhard_summaries_follow_from_their_rows(shared, name, uniform):
    published = read(shared / f"data/navsim/results/{name}_navhard.csv")
    cells = published.iloc[:-3, 3:].to_numpy()
    rows = dict(zip(published.token[:-3], np.c_[np.fmax(cells[:, :9], cells[:, 9:18]), cells[:, 18]], strict=True))
    branches = {
        group[side]: ([pair[side] for pair in group.pairs], np.full(len(group.pairs), 1 / len(group.pairs)))
        for group in read_split(shared / "data/navsim/train_test_split/navhard_two_stage.yaml").groups
        for side in range(2)
    }
    ours = read(io.StringIO(two_stage_table("navsim-v2-legacy", rows, branches).to_csv()))
    pd.testing.assert_frame_equal(
        ours[:-2], published[:-2], atol=1e-12, rtol=0
    )  # the last two need the unpublished weights
    pd.testing.assert_frame_equal(ours.iloc[-1:, :12], published.iloc[-1:, :12], atol=1e-12, rtol=0)
    assert ours.score[-2:].tolist() == pytest.approx(uniform, abs=1e-6)


def test_the_first_versions_layout():
    table = one_stage_table("navsim-v1", {"007": np.arange(10) / 10}, version=1)
    assert table.to_csv().splitlines() == [
        ",token,valid,no_at_fault_collisions,drivable_area_compliance,ego_progress,time_to_collision_within_bound,"
        "comfort,driving_direction_compliance,score",
        "0,007,True,0.0,0.1,0.4,0.5,0.7,0.2,0.9",
        "1,average,True,0.0,0.1,0.4,0.5,0.7,0.2,0.9",
    ]
