"""What Dagster loads. `pseudosim ui` names the home in `PSEUDOSIM_HOME`."""

import os
import warnings

import dagster as dg

from pseudosim_assets import assets, checks
from pseudosim_assets.jobs import refresh
from pseudosim_assets.resources.home import absolute
from pseudosim_assets.resources.workflow import Workflow
from pseudosim_assets.sensors.watching import watchers
from pseudosim_assets.studies import definitions as studies

warnings.filterwarnings("ignore", category=dg.BetaWarning)  # Dagster's own calls raise them

defs = dg.Definitions(
    assets=[
        assets.scene_stages,
        assets.motion_library,
        assets.learned_models,
        assets.leaderboard,
        studies.correlation_reports,
        studies.fidelity_reports,
    ],
    asset_checks=[checks.soundness, checks.freshness],
    jobs=[refresh],
    sensors=watchers(refresh),
    resources={"workflow": Workflow(home=str(absolute(os.environ.get("PSEUDOSIM_HOME", "data"))))},
    executor=dg.in_process_executor,
)
