import json
import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

import pseudosim
from pseudosim.datasets.open_format import spreadsheet
from pseudosim.datasets.open_format.writer import LogWriter
from pseudosim.errors import InputError
from pseudosim.scene.lights import Light
from pseudosim.scene.scene import NOW
from pseudosim.scene.sensors import Camera
from pseudosim.scene.tracks import Kind
from pseudosim.scene.vehicle import PACIFICA

EXAMPLES = Path(__file__).parents[2] / "examples"
CAMERA = Camera("front", 16, 8, np.array([[10.0, 0, 7.5], [0, 10, 3.5], [0, 0, 1]]), np.zeros(5), np.eye(4))


def ego_at(seconds):
    """A left-hand circle of 100 m at 8 m/s, whose heading passes π."""
    heading = 2.8 + 0.08 * seconds
    return {
        "x": 2000 + 100 * np.sin(heading),
        "y": 500 - 100 * np.cos(heading),
        "heading": (heading + np.pi) % (2 * np.pi) - np.pi,
    }


def write(folder, ego_hz=10, track_hz=10, more=lambda log: None):
    with LogWriter(folder, PACIFICA) as log:
        seconds = np.arange(12 * ego_hz + 1) / ego_hz
        log.ego(time_s=seconds, **ego_at(seconds))
        seconds = np.arange(12 * track_hz) / track_hz + 0.013
        log.tracks(time_s=seconds, track="007", kind="car", length=4.5, width=1.8, **ego_at(seconds + 4))
        lines = [ego_at(np.linspace(start, end, 30)) for start, end in ((-3, 9), (9, 12), (12, 30))]
        centres = [np.column_stack([line["x"], line["y"]]) for line in lines]
        log.lanes(id=[1, 2, 3], centre=centres, width=3.5, successors=[[2], [3], []], junction=[False, True, False])
        more(log)
    return folder


def read(folder):
    return pseudosim.open_dataset(folder).log(folder.name)


def as_csv(folder, name, change=lambda text: text, file=None):
    columns = pq.read_table(folder / f"{name}.parquet").to_pydict()
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    (folder / f"{name}.parquet").unlink()
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    (folder / (file or f"{name}.csv")).write_bytes(change(text).encode())


def edit(folder, name, **changes):
    path = folder / f"{name}.parquet"
    columns = {key: np.array(values) for key, values in pq.read_table(path).to_pydict().items()}
    columns |= {key: change(columns.get(key)) for key, change in changes.items()}
    pq.write_table(pa.table({key: values for key, values in columns.items() if values is not None}), path)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return write(tmp_path_factory.mktemp("clean") / "drive")


@pytest.fixture
def folder(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "my logs [1]" / "drive")


@pytest.mark.parametrize(("ego_hz", "track_hz"), [(1, 2), (3, 7), (10, 10), (200, 25)])
def test_any_rates_give_the_same_drive(tmp_path, ego_hz, track_hz):
    log = read(write(tmp_path / "drive", ego_hz, track_hz))
    scene = log.scene(log.tokens()[2])
    seconds = scene.times_us * 1e-6
    assert np.allclose(np.diff(seconds), 0.5)
    assert np.allclose(scene.ego[:, :3].T, list(ego_at(seconds).values()), atol=0.01)
    assert np.allclose(scene.ego[NOW, 3:], [8, 0, 0, 0.64], atol=0.03)
    assert scene.tracks.ids.tolist() == ["007"] and (scene.tracks.kind == Kind.VEHICLE).all()
    assert np.allclose(scene.tracks.pose[0].T, list(ego_at(seconds + 4).values()), atol=0.03)
    assert np.allclose(np.hypot(*scene.tracks.velocity[0].T), 8, atol=0.05)


def german(text):
    return text.replace(",", ";").replace(".", ",")


def reordered(text):
    header, *rows = text.splitlines()
    return "\n".join(",".join(row.split(",")[::-1]) for row in [header, *rows[::-1], rows[0]])


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "Drive 7, Tuesday\n\n" + text + ",,,\n \n",
        lambda text: text.replace(",", "\t").replace("-", "−"),
        lambda text: text.replace(",", ", ").replace("time_s", "Timestamp (s)").replace("heading", "Yaw [rad]"),
        lambda text: "sep=;\n" + german(text),
        lambda text: german(text).replace(";20", ";2.0").replace(";19", ";1.9"),
        lambda text: re.sub(r",(\d{4})\.(\d+)", r',"\1,\2"', text),
        reordered,
    ],
)
def test_csv_as_people_save_it_reads_like_parquet(clean, folder, change):
    as_csv(folder, "ego", change, "Ego.CSV")
    as_csv(folder, "tracks", change)
    log, expected = read(folder), read(clean)
    assert log.tokens() == expected.tokens() and log.boxes.track_ids.tolist() == ["007"]
    assert np.array_equal(log.ego, expected.ego) and np.array_equal(log.boxes.pose, expected.boxes.pose)


def test_dates_nanoseconds_and_degrees(clean, folder):
    start = np.datetime64("2024-03-01T10:00:00", "us")
    seconds = {name: pq.read_table(folder / f"{name}.parquet")["time_s"].to_numpy() for name in ("ego", "tracks")}
    times = {name: start + np.round(values * 1e6).astype(int) for name, values in seconds.items()}
    local = np.char.add((times["ego"] + np.timedelta64(1, "h")).astype(str), "+01:00")
    degrees = np.degrees(ego_at(seconds["ego"])["heading"])
    edit(
        folder,
        "ego",
        time_s=lambda _: None,
        time=lambda _: local,
        heading=lambda _: None,
        heading_deg=lambda _: degrees,
    )
    edit(folder, "tracks", time_s=lambda _: None, time_ns=lambda _: times["tracks"].astype(int) * 1000)
    as_csv(folder, "tracks")
    log, expected = read(folder), read(clean)
    assert np.array_equal(log.times_us, expected.times_us + start.astype(int))
    assert np.allclose(log.ego, expected.ego) and np.array_equal(log.boxes.pose, expected.boxes.pose)


def test_every_problem_is_named_by_file_column_and_row(folder):
    edit(folder, "ego", y=lambda y: np.where(np.arange(len(y)) == 4, np.nan, y))
    as_csv(folder, "tracks", lambda text: "Title\n" + text.replace("car", "tram", 1).replace(",4.5,", ",4.5 ft,", 2))
    (folder / "lights.csv").write_text("time_s,lane,state\n0,9,red\n1,2,blue\n2,1,red\n")
    with pytest.raises(InputError) as raised:
        read(folder)
    assert [line.strip().split(":")[0] for line in str(raised.value).splitlines()[1:]] == [
        "ego.parquet, column y, row 5",
        "tracks.csv, column kind, row 3",
        "tracks.csv, column length, row 3",
        "tracks.csv, column length, row 4",
        "lights.csv, column lane, row 2",
        "lights.csv, column lane, row 4",
        "lights.csv, column state, row 3",
    ]


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("ego", {"heading": np.degrees}, "does not point where it drives"),
        ("ego", {"heading": lambda heading: np.pi / 2 - heading}, "does not point where it drives"),
        ("ego", {"time_s": lambda seconds: seconds * 1000}, "is the unit right"),
        ("ego", {"time_s": np.round}, "rounded"),
        ("ego", {"x": lambda x: x + 60 * (np.arange(len(x)) == 9)}, "column x, row 10: .* jump"),
        ("ego", {"x": lambda x: x + 300}, "never on a lane"),
        ("ego", {"heading": lambda _: None}, "column heading: it is missing"),
        ("ego", {"vx": lambda _: np.full(121, 28.8), "vy": lambda _: np.zeros(121)}, "column vx"),
        ("tracks", {"heading": np.degrees}, "do not point where they drive"),
        ("tracks", {"time_s": lambda seconds: seconds + 3600}, "is the clock the same"),
        ("tracks", {"time_s": np.floor}, "another position at the same time"),
        ("tracks", {"x": lambda x: x - 2000}, "is the frame the same"),
        ("tracks", {"width": lambda width: -width}, "the same in 115 more rows"),
        ("tracks", {"length": lambda length: length * 0.4, "width": lambda width: width * 2.5}, "wider than long"),
    ],
)
def test_wrong_units_and_frames_are_refused(folder, name, changes, message):
    edit(folder, name, **changes)
    with pytest.raises(InputError, match=message):
        read(folder)


def type_lanes(folder, ids="123", successors=("2", "3", ""), width=3.5, step=1):
    (folder / "map" / "lanes.parquet").unlink()
    lines = [ego_at(np.linspace(start, end, 30)[::step]) for start, end in ((-3, 9), (9, 12), (12, 30))]
    centres = [shapely.LineString(np.column_stack([line["x"], line["y"]])).wkt for line in lines]
    rows = [f'{name},"{on}","{centre}",{width}' for name, on, centre in zip(ids, successors, centres, strict=True)]
    (folder / "map" / "lanes.csv").write_text("\n".join(["id,successors,centre,width", *rows]))


@pytest.mark.parametrize(
    ("ids", "successors"),
    [
        ("123", ("[2]", "[9, 3]", "[]")),
        ("123", ("2.0", "3.0", "")),
        (("High St", "b", "Low St"), ("['b' 'lost']", "Low St", "")),
        (("1.0", "2.0", "a[3]"), ("2.0", "lost a[3]", "")),
    ],
)
def test_successors_as_data_frames_save_them_join_the_lanes(folder, ids, successors):
    type_lanes(folder, ids, successors)
    assert len(read(folder).road.lanes) == 1


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"successors": ("", "", "")}, "successors, row 3: an empty cell names no lane"),
        ({"successors": ("lane2", "lane3", "")}, "successors, row 2: 'lane2' names no lane"),
        ({"successors": ("", "1", "2"), "step": -1}, "against every lane"),
        ({"step": -1}, "successors, row 2: '2' begins far from"),
        ({"width": 1.75}, "wider than every lane"),
    ],
)
def test_a_map_that_does_not_fit_the_drive_is_refused(folder, mistake, message):
    type_lanes(folder, **mistake)
    with pytest.raises(InputError, match=message):
        read(folder)


def test_a_speed_limit_in_another_unit_is_not_ignored(folder):
    path = folder / "map" / "lanes.parquet"
    pq.write_table(pq.read_table(path).append_column("Speed limit (km/h)", [[30] * 3]), path)
    with pytest.raises(InputError, match="give it in m/s"):
        read(folder)


def test_the_ego_may_not_be_among_the_tracks(folder):
    centre = ego_at(np.arange(120) / 10 + 0.19)
    edit(folder, "tracks", x=lambda _: centre["x"], y=lambda _: centre["y"], heading=lambda _: centre["heading"])
    with pytest.raises(InputError, match="'007' is where the ego is"):
        read(folder)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("ego.parquet", b"PAR1", "ego.parquet: "),
        ("ego.csv", b"time_s,x", "keep one of them"),
        ("lights.csv", b"", "it is empty"),
        ("lights.csv", "time_s,lane,state\n".encode("utf-16"), "CSV UTF-8"),
        ("lights.csv", b"time,lane,state\n1.5,2,red\n", "name the unit"),
        ("lights.csv", b"time_s;lane;state\n1,500;2;red\n", "row 2: '1,500'"),
        ("lights.csv", b"time_s,lane,state\n1,5,2,red\n", "more cells than the header"),
        ("route.csv", b'lane\n"1\n' + b"2\n" * 200, "is a quote open"),
        ("log.json", b'{"version": 2}', "version 2"),
        ("log.json", b'{"version": 1, "vehicle": {"front": 4}}', "vehicle.rear"),
        ("log.json", b"{", "log.json"),
    ],
)
def test_damaged_files_are_named(folder, file, content, message):
    (folder / file).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(folder)


def test_gaps_are_not_driven_through(folder):
    for name, lost in (("ego", range(100, 116)), ("tracks", range(20, 50))):
        table = pq.read_table(folder / f"{name}.parquet")
        pq.write_table(table.take([row for row in range(len(table)) if row not in lost]), folder / f"{name}.parquet")
    log = read(folder)
    assert not ((log.times_us > 9_900_000) & (log.times_us < 11_600_000)).any()
    assert np.diff(log.boxes.offsets)[19:51].tolist() == [1] + [0] * 30 + [1]


def test_a_road_may_be_empty(folder):
    as_csv(folder, "tracks", lambda text: text.splitlines()[0])
    log = read(folder)
    assert len(log.scene(log.tokens()[0]).tracks) == 0


def test_lights_and_sensors_come_back(tmp_path):
    points = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)

    def more(log):
        log.lights(time_s=[4.0, 1.0, 6.0], lane=2, state=["Green", "red", "unknown"])
        log.camera(CAMERA)
        for time_us in range(250_000, 12_000_000, 500_000):
            log.image("front", time_us, np.full((8, 16, 3), (200, 30, 30), np.uint8))
        log.sweep(100_000, points)

    log = read(write(tmp_path / "drive", more=more))
    assert log.road.lanes.ids[log.lights.lanes].tolist() == ["2"]
    assert log.lights.state[0, [0, 10, 40, 60]].tolist() == [Light.UNKNOWN, Light.RED, Light.GREEN, Light.UNKNOWN]
    scene = log.scene(log.tokens()[0])
    assert [int(path.stem) for path in scene.views.images["front"]] == scene.times_us[:4].tolist()
    assert np.array_equal(scene.views.rig.cameras[0].intrinsics, CAMERA.intrinsics)
    assert np.array_equal(log.recording.read_sweep(log.recording.sweeps.paths[0]), points)


def test_the_map_is_geoparquet_and_can_be_shared(folder):
    table = pq.read_table(folder / "map" / "lanes.parquet")
    assert json.loads(table.schema.metadata[b"geo"])["primary_column"] == "centre"
    assert shapely.from_wkb(table["centre"][0].as_py()).length == pytest.approx(96, abs=0.1)
    seconds = np.arange(121) / 10
    with LogWriter(folder.with_name("second"), PACIFICA, shared_map="../drive/map") as log:
        log.ego(time_s=seconds, **ego_at(seconds))
        log.tracks(time_s=[0.0], track="a", kind="traffic cone", x=2030, y=590, heading=0, length=0.3, width=0.3)
    dataset = pseudosim.open_dataset(folder.parent)
    assert len(dataset.log("second").road.lanes) == 3
    assert folder / "map" / "lanes.parquet" in [file.resolve() for file in dataset.handles["second"].files()]


def test_a_map_typed_as_csv_with_edges_and_blocks_is_used_as_given(folder):
    def wkt(start, end, left):
        line = ego_at(np.linspace(start, end, 20))
        points = (np.column_stack([line["x"], line["y"]]) - [2000, 500]) * (1 - left / 100) + [2000, 500]
        return f'"{shapely.LineString(points).wkt}"'

    (folder / "map" / "lanes.parquet").unlink()
    rows = [
        f"{name},{wkt(-3, 30, left + 1.75)},{wkt(-3, 30, left - 1.75)},,main" for name, left in (("a", 0), ("b", 3.5))
    ]
    (folder / "map" / "lanes.csv").write_text("\n".join(["id,left,right,successors,block", *rows]))
    road = read(folder).road
    assert road.blocks.ids.tolist() == ["main"] and road.lanes.ids.tolist() == ["a", "b"] and not len(road.areas)
    assert road.blocks.polygons[0].area == pytest.approx(33 * 8 * 7 * 0.9825, rel=0.01)


def test_the_writer_leaves_a_whole_log_or_nothing(folder):
    with pytest.raises(InputError, match="exists already"):
        write(folder)
    with pytest.raises(InputError, match=r"other:\n  route.parquet, column lane, row 2"):
        write(folder.with_name("other"), more=lambda log: log.route([1, 5]))
    with pytest.raises(InputError, match="no column colour"):
        write(folder.with_name("other"), more=lambda log: log.lights(colour=["red"]))
    assert list(folder.parent.iterdir()) == [folder] and read(folder).tokens()


def test_the_example_converts_a_drive_that_scores(tmp_path):
    runpy.run_path(EXAMPLES / "convert_drive.py")["convert"](EXAMPLES / "drive.json", tmp_path / "drive")
    log = read(tmp_path / "drive")
    scene = log.scene(log.tokens()[4])
    human, into_the_verge = pseudosim.Scorer(scene).score([scene.human_plan, scene.human_plan - [0, 4, 0]]).score
    assert human > 0.9 and into_the_verge == 0


def test_logs_on_one_map_share_it_but_not_their_lights(clean, folder, tmp_path):
    lit = write(tmp_path / "lit", more=lambda log: log.lights(time_s=[1.0], lane=2, state="red"))
    road = read(clean).road
    assert [len(read(log).road.lanes.stop_lines) for log in (lit, folder)] == [1, 0]
    assert read(folder).road is road
    type_lanes(folder, width=4.5)
    assert read(folder).road.lanes.polygons[0].area > 1.2 * road.lanes.polygons[0].area


@pytest.mark.parametrize("chunk", [3, 1000])
def test_an_open_quote_in_an_ignored_column_does_not_swallow_the_rows_after_it(folder, monkeypatch, chunk):
    def with_remarks(text):
        remarks = {1: "remark", 2: '"two\nlines"', 40: '"unfinished'}
        return "".join(f"{row},{remarks.get(n, '')}\n" for n, row in enumerate(text.splitlines(), 1))

    monkeypatch.setattr(spreadsheet, "_CHUNK", chunk)
    as_csv(folder, "tracks", with_remarks)
    with pytest.raises(InputError, match=r"tracks\.csv: row 40 .* is a quote open"):
        read(folder)


def test_a_long_csv_with_quoted_lines_reads_like_parquet(clean, folder, monkeypatch):
    def with_remarks(text):
        header, *rows = text.splitlines()
        remarks = ['"two,\nlines"', "", "", "", "", '"' + "long " * 40_000 + '"', *[""] * 11]
        return "\n".join([f"{header},remark", *(f"{row},{remarks[n % 17]}" for n, row in enumerate(rows))])

    monkeypatch.setattr(spreadsheet, "_CHUNK", 3)
    as_csv(folder, "ego", with_remarks)
    np.testing.assert_allclose(read(folder).ego, read(clean).ego)


def test_input_past_the_limits_is_refused(folder, monkeypatch):
    lanes = pq.read_table(folder / "map" / "lanes.parquet")
    in_millimetres = shapely.transform(shapely.from_wkb(lanes["centre"].to_pylist()), lambda points: points * 1e5)
    lanes = lanes.set_column(lanes.column_names.index("centre"), "centre", [shapely.to_wkb(in_millimetres)])
    pq.write_table(lanes, folder / "map" / "lanes.parquet")
    with (folder / "lights.csv").open("wb") as file:
        file.truncate(spreadsheet.MAX_BYTES + 1)
    monkeypatch.setattr("pseudosim.datasets.open_format.table.MAX_ROWS", 100)
    with pytest.raises(InputError, match=r"(?s)121 rows, and the limit is 100.*km long.*save it as Parquet"):
        read(folder)
