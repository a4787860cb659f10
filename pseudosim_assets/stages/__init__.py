"""The assets that are partitioned by scene, in the order in which they are computed."""

from functools import cache

from pseudosim_assets.stages.base import Stage
from pseudosim_assets.stages.camera_bundles import CameraBundles
from pseudosim_assets.stages.closed_loop_scores import ClosedLoopScores
from pseudosim_assets.stages.final_scores import FinalScores
from pseudosim_assets.stages.planner_outputs import PlannerOutputs
from pseudosim_assets.stages.reconstructions import Reconstructions
from pseudosim_assets.stages.scenes import Scenes
from pseudosim_assets.stages.stage_scores import StageScores
from pseudosim_assets.stages.start_states import StartStates

STAGES: dict[str, Stage] = {
    stage.name: stage
    for stage in (
        Scenes(),
        StartStates(),
        Reconstructions(),
        CameraBundles(),
        PlannerOutputs(),
        StageScores(),
        FinalScores(),
        ClosedLoopScores(),
    )
}


@cache
def with_needs(assets: tuple[str, ...]) -> frozenset[str]:
    """These assets, and all that they are made from."""
    return frozenset(assets).union(*(with_needs(STAGES[asset].needs) for asset in assets if asset in STAGES))
