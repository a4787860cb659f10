"""The planners of the correlation study: five families, from poor to good, as in the paper."""

from typing import NamedTuple

from pseudosim.planners.learned import recipes

LEFT_OUT = "urban-driver"  # this family plays no part in choosing settings, so it tests whether they carry over
BASELINE = "baseline"  # shown beside the others, and in no correlation
USERS = "yours"
SELECTION, HELD_OUT = "selection", "held-out"  # the two sets of logs


class Member(NamedTuple):
    family: str
    spec: str  # as `load_planner` takes it


_RULE_BASED = {
    "constant-kinematics": (
        "acceleration=0, max_speed=30",
        "acceleration=0, max_speed=5",
        "acceleration=0.5, max_speed=15",
        "acceleration=1, max_speed=15",
        "acceleration=1, max_speed=8",
        "acceleration=-0.3, max_speed=30",
        "acceleration=-0.7, max_speed=30",
        "acceleration=-1.5, max_speed=30",
        "steering_angle=0.01, max_speed=30",
        "steering_angle=-0.01, max_speed=30",
    ),
    "idm": (
        "",
        "headway_s=0.5, min_gap_m=0.5, acceleration=3, braking=5",
        "headway_s=1, acceleration=2",
        "headway_s=0.2, min_gap_m=0.2",
        "headway_s=3, min_gap_m=4",
        "headway_s=5, min_gap_m=10, acceleration=0.5",
        "acceleration=0.3",
        "acceleration=0.1, min_gap_m=20",
        "braking=1",
        "braking=6",
        "speed_fraction=0.4",
        "speed_fraction=1.4, acceleration=2",
        "radius_m=15",
        "radius_m=8, acceleration=2",
        "radius_m=0",
    ),
    "pdm-closed": (
        "",
        "lateral_offsets_m=[0]",
        "lateral_offsets_m=[0, -0.5, 0.5]",
        "lateral_offsets_m=[0, -2, 2]",
        "lateral_offsets_m=[-1, 1]",
        "speed_fractions=[1]",
        "speed_fractions=[0.2, 0.4]",
        "speed_fractions=[0.1]",
        "speed_fractions=[0.5, 1, 1.4]",
        "headway_s=0.5, min_gap_m=0.5, acceleration=2.5, braking=4",
        "headway_s=3, min_gap_m=5, acceleration=0.7",
        "acceleration=0.3",
        "braking=1.2",
        "radius_m=12",
        "radius_m=0",
    ),
}


def population(small: bool = False) -> list[Member]:
    """The paper's 86 and two baselines; or, if `small`, a few that need no training."""
    members = [
        Member(family, f"{family}({parameters})" if parameters else family)
        for family, variants in _RULE_BASED.items()
        for parameters in ((variants[0], variants[7], variants[-1]) if small else variants)
    ]
    if not small:
        members += [Member(recipe.family, recipe.spec) for recipe in recipes.POPULATION]
        members.append(Member(BASELINE, recipes.EGO_MLP.spec))
    return [*members, Member(BASELINE, "stand-still")]
