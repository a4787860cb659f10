from dataclasses import replace

import numpy as np
import pytest

from pseudosim import InputError, Scorer, open_dataset
from pseudosim.evaluation import score_case, stage_one, stage_two
from pseudosim.metrics.protocols import PROTOCOLS
from pseudosim.metrics.two_stage import start_weights
from pseudosim.planners.calling import call_planner
from pseudosim.planners.loading import load_planner
from pseudosim.scene.poses import to_local, wrap
from pseudosim.scene.scene import NOW
from pseudosim.starts.bank import Bank, build_bank
from pseudosim.starts.grid import Grid
from pseudosim.starts.library import MotionLibrary, harvest
from tests.engine.street import PRESENT, RIGHT, Actor, drive_log

TOKEN = f"{PRESENT:016x}"


def bank_of(log, **grid):
    return build_bank(log, TOKEN, harvest(log), Grid(**grid))


def start_at(bank, longitudinal, lateral):
    return int(np.flatnonzero((bank.longitudinal_m == longitudinal) & (bank.lateral_m == lateral))[0])


def test_the_grid_lies_around_the_human_within_reach():
    bank = bank_of(drive_log())
    assert np.unique(bank.lateral_m).tolist() == np.arange(-2, 2.1, 0.5).tolist()
    assert np.unique(bank.longitudinal_m).tolist() == list(range(-25, 31, 5))  # 12.5 m to 72 m of travel
    np.testing.assert_allclose(bank.x, 40 + bank.longitudinal_m, atol=1e-6)
    np.testing.assert_allclose(bank.y, bank.lateral_m, atol=1e-6)
    assert bank.speed[start_at(bank, 0, 0)] == pytest.approx(10, abs=1e-3)
    assert bank.speed[start_at(bank, 5, 0)] == pytest.approx(12.5, abs=0.1)
    assert bank.reasons[start_at(bank, 20, 0)] == "no matching history"


def test_each_rule_rejects():
    bank = bank_of(drive_log([Actor(43, -2.4, size=(1, 0.6, 1), kind=4)]))
    assert bank.reasons[start_at(bank, 0, -1.5)] == "collision (NC)"
    assert bank.reasons[start_at(bank, -5, -1.5)] is None
    assert bank.reasons[start_at(bank, 0, 2)] == "off the route (DDC)"
    bank = bank_of(drive_log(y=RIGHT))
    assert bank.reasons[start_at(bank, 0, -1)] == "off the road (DAC)"
    bank = bank_of(drive_log(x=13, red=(0, 9)))
    assert [bank.reasons[start_at(bank, along, 0)] for along in (0, 5)] == [None, "red light (TLC)"]


def test_what_the_human_did_on_the_way_is_excused_but_not_at_the_start():
    assert bank_of(drive_log(x=50, red=(0, 9))).reason is None
    bank = bank_of(drive_log(x=28, red=(0, 9)))
    assert bank.reasons[start_at(bank, 0, 0)] == "red light (TLC)"
    assert bank.reason == "fewer than 5 starts"


def test_short_and_broken_logs_are_reasons():
    assert bank_of(drive_log(frames=18)).reason == "log ends within 8 s"
    log = drive_log()
    gapped = replace(log, times_us=log.times_us + 500_000 * (np.arange(22) > 12))
    assert Bank.from_table(bank_of(gapped).to_table()).reason == "gap in the log"


def test_a_follower_yields_only_to_an_ego_that_is_in_its_way():
    log = drive_log([Actor(-10, speed=10), Actor(-10, RIGHT, speed=10)])
    bank = bank_of(log)
    cases = {case.start: case for case in stage_two(log, TOKEN, bank)}
    same, behind = (cases[start_at(bank, along, 0)].scene.tracks for along in (0, -5))
    assert same.pose[:, NOW, 0].tolist() == [30, 30]
    assert behind.pose[0, NOW, 0] < 29
    assert behind.pose[1, NOW, 0] == 30
    assert behind.velocity[0, NOW, 0] < 10
    assert (np.diff(behind.pose[0, :, 0]) > 0).all()


def test_a_start_comes_with_its_history_and_its_earlier_observation():
    log = drive_log([Actor(-10, speed=10)], origin=(4e5, 4e6, 2.0))
    bank = Bank.from_table(bank_of(log).to_table())
    cases = stage_two(log, TOKEN, bank)
    assert len(cases) == bank.accepted.sum() >= 5
    assert len({scene.token for case in cases for scene in (case.scene, case.partner)}) == 2 * len(cases)
    for case in cases:
        now, earlier = case.scene, case.partner
        assert now.synthetic
        assert len(now.token) == 17
        assert (
            now.times_us[NOW] - log.times_us[PRESENT] == 4_000_000 == earlier.times_us[NOW] - log.times_us[PRESENT - 1]
        )
        assert (now.ego[:3] == earlier.ego[1:]).all()
        local = to_local(now.pose, log.ego[PRESENT, :3])
        assert local[:2] == pytest.approx([bank.x[case.start], bank.y[case.start]], abs=1e-6)
        travelled = np.hypot(*np.diff(now.ego[:, :2], axis=0).T)
        np.testing.assert_allclose(travelled, (now.ego[1:, 3] + now.ego[:-1, 3]) / 4, atol=0.02)


def test_later_rejections_filter_the_scene_again():
    bank = bank_of(drive_log())
    fewer = bank.rejecting(dict.fromkeys(bank.start[bank.accepted][4:].tolist(), "smeared"))
    assert (bank.reason, fewer.reason, fewer.accepted.sum()) == (None, "fewer than 5 starts", 4)


def test_the_library_takes_well_tracked_drives_and_their_mirror_images():
    log = drive_log([Actor(0, 30, speed=5), Actor(0, 40, speed=7, seen=(0, 3)), Actor(0, 50), Actor(0, 60, speed=3)])
    sliding = log.boxes.track == 3
    log.boxes.pose[sliding, 2] = 0.5
    assert set(harvest(log).track) == {"ego", "actor0"}
    angle = 0.05 * np.arange(22)
    log.ego[:, :3] = np.column_stack([100 * np.sin(angle), 100 * (1 - np.cos(angle)), angle])
    library = MotionLibrary.from_table(harvest(log).to_table())
    turning = library.outlines[library.track == "ego"]
    np.testing.assert_allclose(turning[:, 3:], [[7.894, 0.4], [-7.894, -0.4]], atol=0.01)


def test_an_absurd_grid_is_refused():
    with pytest.raises(InputError, match="lateral_step_m must be a positive number"):
        Grid(lateral_step_m=0)
    with pytest.raises(InputError, match="the limit is"):
        Grid(longitudinal_step_m=0.001)


def test_real_logs_keep_their_banks_and_tell_planners_apart(shared):
    planners = [load_planner(name) for name in ("constant-velocity", "pdm-closed")]
    kept, finals = [], []
    for source in ("openscene", "av2"):
        dataset = open_dataset(shared / "data" / source)
        logs = [dataset.log(name) for name in dataset.handles]
        library = MotionLibrary.merged(map(harvest, logs))
        for log, token in [(each, token) for each in logs for token in each.tokens(16)]:
            bank, scene = build_bank(log, token, library), log.scene(token)
            if scene.ego[NOW, 3] > 0.5:
                kept.append(bank.reason is None)
            assert (np.abs(wrap(bank.heading - scene.human_plan[-1, 2]))[bank.accepted] <= np.radians(20)).all()
            if bank.reason is None and len(kept) % 3 == 0:
                finals.append(final_scores(log, token, bank, planners))
    assert np.mean(kept) >= 0.8
    constant_velocity, pdm_closed = np.mean(finals, axis=0)
    assert pdm_closed > constant_velocity + 0.1


def final_scores(log, token, bank, planners):
    cases = [stage_one(log, token), *stage_two(log, token, bank)]
    plans = [call_planner(planner, [case.scene for case in cases]) for planner in planners]
    first, *second = (score_case(case, [own[i].poses for own in plans], None, "paper") for i, case in enumerate(cases))
    for case in cases[1:]:
        assert Scorer(case.scene).score(np.zeros((1, 8, 3))).broken_at["dac"] != 0
    starts, later = np.column_stack([bank.x, bank.y])[bank.accepted], np.array([scores.score for scores in second])
    weights = np.array([start_weights(starts, end, 0.1, PROTOCOLS["paper"])[0] for end in first.endpoint])
    return first.score * (weights * later.T).sum(axis=1)
