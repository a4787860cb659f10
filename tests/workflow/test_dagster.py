"""The graph, the sensors, and the UI in a browser."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import urllib.request
from contextlib import closing, suppress
from pathlib import Path

import dagster as dg
import psutil
import pytest
import yaml
from dagster._core.execution.backfill import BulkActionStatus, PartitionBackfill

from pseudosim.datasets.town.generate import write_town
from pseudosim.errors import InputError
from pseudosim_assets import assets
from pseudosim_assets.definitions import defs
from pseudosim_assets.events import logged_versions
from pseudosim_assets.partitions import key_of, name_of
from pseudosim_assets.resources.history import open_history
from pseudosim_assets.resources.settings import write_setting
from pseudosim_assets.resources.workflow import Workflow
from pseudosim_assets.run import Request, run
from pseudosim_assets.sensors.watching import ATTEMPTS
from tests.workflow.support import (
    COMMAND,
    CRUISE,
    SCENE_ASSETS,
    SCENES_PER_LOG,
    SECONDS,
    SEED,
    calls,
    column,
    invoke,
    is_over,
    stale,
    wait_for,
)

SENSORS = ("new_logs", "changed_planners", "stale_partitions")


def test_the_graph_has_the_lineage_of_the_method():
    dg.Definitions.validate_loadable(defs)
    graph = defs.resolve_asset_graph()
    parents = {
        key.path[0]: {parent.path[0] for parent in graph.get(key).parent_keys} for key in graph.get_all_asset_keys()
    }
    assert parents["start_states"] == {"scenes", "motion_library"}
    assert parents["final_scores"] == {"start_states", "stage_scores"}
    assert parents["closed_loop_scores"] == {"scenes", "learned_models"}
    assert parents["leaderboard"] == {"final_scores"}
    (location,) = yaml.safe_load((Path(__file__).parents[2] / "workspace.yaml").read_text())["load_from"]
    assert location["python_module"]["module_name"] == "pseudosim_assets.definitions"


def test_partition_keys_hold_any_name():
    for name in ("a...b", "50%2E", "[x,y]|\n", "plain-0a"):
        dg.StaticPartitionsDefinition([key_of(name)])
        assert name_of(key_of(name)) == name


def test_a_run_on_the_command_line_shows_every_scene_without_telemetry(home):
    scenes = set(column(home, "select scene from scenes"))
    with open_history(home) as instance:
        assert not instance.telemetry_enabled
        assert all(logged_versions(instance, asset).keys() == scenes for asset in SCENE_ASSETS)
        records = instance.fetch_materializations(dg.AssetKey("final_scores"), limit=99).records
    pages = {record.partition_key: record.asset_materialization.metadata for record in records}
    for scene, reason in zip(
        *(column(home, f"select {name} from scenes") for name in ("scene", "reason")), strict=True
    ):
        assert "data:image/svg+xml" in pages[scene]["top view"].value
        assert pages[scene]["filtered"].value == reason if reason else len(pages[scene]["scores"].records) == 2


def test_materializing_everything_reconstructs_nothing_and_fills_every_partition(home):
    scene = column(home, "select scene from scenes where kept")[0]
    write_setting(home, "scoring.variance", "2")
    before = stale(home)["final_scores"]
    with open_history(home) as instance:
        resources = {"workflow": Workflow(home=str(home.root))}
        dg.materialize([assets.scene_stages], instance=instance, resources=resources, partition_key=scene)
        assert all(scene in logged_versions(instance, key.path[0]) for key in assets.scene_stages.keys)
    assert stale(home)["final_scores"] == before - 1
    assert not (home.store / "reconstructions").exists()
    assert not (home.store / "closed_loop_scores").exists()


def test_a_backfill_of_everything_starts_no_closed_loop_and_no_study(home):
    """Dagster gives each of these a run of its own, in which only the backfill tells what else was selected."""
    graph, scene = defs.resolve_asset_graph(), column(home, "select scene from scenes")[0]
    backfill = PartitionBackfill(
        "all",
        BulkActionStatus.REQUESTED,
        False,
        {},
        0.0,
        asset_selection=list(graph.get_all_asset_keys()),
        serialized_asset_backfill_data="{}",
    )
    with open_history(home) as instance:
        instance.add_backfill(backfill)
        for asset, partition in (
            ("closed_loop_scores", scene),
            ("correlation_reports", "town"),
            ("fidelity_reports", "town"),
        ):
            dg.materialize(
                [definition for definition in defs.assets if dg.AssetKey(asset) in definition.keys],
                selection=asset,
                partition_key=partition,
                instance=instance,
                resources={"workflow": Workflow(home=str(home.root))},
                tags={"dagster/backfill": "all"},
            )
            event = instance.get_latest_materialization_event(dg.AssetKey(asset))
            assert "unused" in event.asset_materialization.metadata
            assert not (home.store / asset).exists()


def test_materializing_the_closed_loop_computes_nothing_else(home):
    scene = column(home, "select scene from scenes")[0]
    write_setting(home, "starts.lateral_step_m", "1")
    with open_history(home) as instance:
        options = {"instance": instance, "resources": {"workflow": Workflow(home=str(home.root))}}
        dg.materialize([assets.scene_stages], selection="closed_loop_scores", partition_key=scene, **options)
        assert logged_versions(instance, "closed_loop_scores").keys() == {scene}
    assert column(home, "select scene from closed_loop_scores") == [scene, scene]
    assert stale(home)["start_states"] == 2 * SCENES_PER_LOG


class Daemon:
    """Ticks the sensors as Dagster's daemon would."""

    def __init__(self, home, instance):
        self.instance, self.resources = instance, {"workflow": Workflow(home=str(home.root))}
        self.cursors, self.checks = {}, {}

    def tick(self):
        """The sensors that ask for a run."""
        asking = []
        for name in SENSORS:
            context = dg.build_sensor_context(self.instance, self.cursors.get(name), resources=self.resources)
            result = defs.resolve_sensor_def(name)(context)
            self.cursors[name] = result.cursor or self.cursors.get(name)
            self.checks |= {check.asset_key.path[0]: check for check in result.asset_events}
            asking += [name] * len(result.run_requests or ())
        return asking

    def launch(self):
        tags = {"dagster/sensor_name": "any"}
        job = defs.resolve_job_def("refresh")
        return job.execute_in_process(instance=self.instance, resources=self.resources, tags=tags, raise_on_error=False)


@pytest.fixture
def daemon(home):
    with open_history(home) as instance:
        yield Daemon(home, instance)


def test_each_change_wakes_one_sensor_and_one_run_settles_it(home, daemon):
    changes = {
        "new_logs": lambda: write_town(home.root / "town", 3, SEED, seconds=SECONDS),
        "changed_planners": lambda: (home.root / "pace.txt").write_text("0.5"),
        "stale_partitions": lambda: write_setting(home, "scoring.variance", "3"),
    }
    for sensor, change in changes.items():
        assert daemon.tick() == []
        change()
        assert daemon.tick() == [sensor]
        shown = {asset: check.metadata for asset, check in daemon.checks.items() if not check.passed}
        assert {asset: page["stale"].value + page["missing"].value for asset, page in shown.items()} == stale(home)
        assert daemon.launch().success
        assert stale(home) == {}
    assert len(daemon.instance.get_dynamic_partitions("scenes")) == 3 * SCENES_PER_LOG


def test_sensors_start_no_reconstruction_unless_that_is_turned_on(home, daemon):
    run(home, Request(cameras=True))
    write_setting(home, "reconstruction.preset", "tiny")
    waiting = stale(home)["reconstructions"]
    if daemon.tick():
        assert daemon.launch().success
    assert daemon.tick() == []
    assert stale(home)["reconstructions"] == waiting > 0
    write_setting(home, "cameras.automatic", "true")
    assert daemon.tick() == ["stale_partitions"]
    assert daemon.launch().success
    assert stale(home) == {}


def test_sensors_wait_for_a_run_and_give_up_on_what_never_settles(home, daemon):
    write_setting(home, "scoring.variance", "3")
    with home.running():
        assert daemon.tick() == []
    assert [daemon.tick() for _ in range(ATTEMPTS + 1)] == [*[["stale_partitions"]] * ATTEMPTS, []]
    write_setting(home, "scoring.variance", "4")
    assert daemon.tick() == ["stale_partitions"]


@pytest.fixture
def ui(home):
    with closing(socket.create_server(("127.0.0.1", 0))) as free:
        port = free.getsockname()[1]
    scratch = tempfile.TemporaryDirectory()  # pytest's folders have too long a path for a socket
    command, environment = (
        [*COMMAND, "ui", "--port", str(port), "--home", home.root],
        os.environ | {"TMPDIR": scratch.name},
    )
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, env=environment)
    try:
        yield process, f"http://127.0.0.1:{port}", Path(scratch.name)
    finally:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
        process.wait()
        scratch.cleanup()


def graphql(url, query):
    request = urllib.request.Request(
        f"{url}/graphql", json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
    )
    with suppress(OSError), urllib.request.urlopen(request) as response:
        return json.load(response)["data"]
    return None


def test_in_a_browser_a_click_materializes_a_scene_sensors_do_the_rest_and_ctrl_c_ends_it_all(home, ui, browse):
    process, url, scratch = ui
    listing = (
        "{ repositoriesOrError { ... on RepositoryConnection { nodes { sensors { name sensorState { id } } } } } }"
    )
    (repository,) = wait_for(lambda: (data := graphql(url, listing)) and data["repositoriesOrError"]["nodes"])
    sockets = [one for member in (process, *process.children(recursive=True)) for one in member.net_connections()]
    assert {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    states = [sensor["sensorState"]["id"] for sensor in repository["sensors"]]
    for state in states:
        graphql(url, f'mutation {{ stopSensor(id: "{state}") {{ __typename }} }}')

    scene = column(home, "select scene from scenes where kept")[0]
    page = browse()
    page.goto(f"{url}/assets/final_scores?view=partitions&partition={scene}")
    page.get_by_text("Show Markdown").click()
    picture = page.locator('img[src^="data:image/svg"][alt=picture]').first
    wait_for(lambda: picture.evaluate("image => image.naturalWidth"))  # the page's policy forbids wait_for_function
    page.keyboard.press("Escape")

    write_setting(home, "scoring.variance", "2")
    before = stale(home)["final_scores"]
    page.get_by_role("button", name="Materialize").first.click()
    page.get_by_role("button", name="Launch 1 run").click()
    wait_for(lambda: column(home, "select scenes from leaderboard") == [1, 1])
    assert stale(home)["final_scores"] == before - 1

    (home.root / "pace.txt").write_text("0.5")
    for sensor in SENSORS:
        location = 'repositoryName: "__repository__", repositoryLocationName: "pseudosim_assets.definitions"'
        graphql(
            url,
            f'mutation {{ startSensor(sensorSelector: {{ {location}, sensorName: "{sensor}" }}) {{ __typename }} }}',
        )
    wait_for(lambda: column(home, "select scenes from leaderboard") == [before, before])
    assert stale(home) == {}

    with pytest.raises(InputError, match="already open"):
        invoke(home, "ui")
    calls(home)
    (home.root / "cruise.py").write_text(CRUISE.replace("return [", "__import__('time').sleep(600) or ["))
    wait_for(lambda: (home.root / "calls").exists())
    family = process.children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    wait_for(lambda: all(map(is_over, family)), seconds=30)
    assert not list(scratch.iterdir())
    with open_history(home) as instance:
        assert instance.get_runs(limit=1)[0].status == dg.DagsterRunStatus.CANCELED
