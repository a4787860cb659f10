import pytest

from pseudosim import InputError
from pseudosim.navsim.split import OFFICIAL_FOLDER, read_split

NUMERIC = ("93665513823171463", "7712653347183e698", "0012345670123456", "0b10101010101010")
FILTER = "frame_interval: 1  # all\nmax_scenes: Null\nlog_names:\ntokens:\n" + "".join(
    f"- {token}\n" for token in NUMERIC
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_tokens_that_look_like_numbers_stay_text(tmp_path, encoding, newline):
    (tmp_path / "mine.yaml").write_text(FILTER, encoding, newline=newline)
    split = read_split(tmp_path / "mine.yaml")
    assert (split.tokens, split.log_names, split.max_scenes, split.frame_interval) == (NUMERIC, None, None, 1)


def test_a_split_is_found_by_name_and_names_its_filter(tmp_path, monkeypatch):
    (tmp_path / OFFICIAL_FOLDER / "scene_filter").mkdir(parents=True)
    (tmp_path / OFFICIAL_FOLDER / "mine.yaml").write_text(
        "defaults:\n- scene_filter: other\n- _self_\ndata_split: test"
    )
    monkeypatch.setenv("NAVSIM_DEVKIT_ROOT", str(tmp_path))
    with pytest.raises(InputError, match=r"scene_filter/other\.yaml: No such file"):
        read_split("mine")
    (tmp_path / OFFICIAL_FOLDER / "scene_filter/other.yaml").write_text(FILTER)
    assert (read_split("mine").tokens, read_split("mine").data_split) == (NUMERIC, "test")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("token: [a]", "token is not one of its keys"),
        ("tokens: a", "tokens is not a list"),
        ("tokens: [a]\ntokens: [b]", "tokens is given twice"),
        ("frame_interval: 0", "not a positive whole number"),
        ("num_future_frames: 4", "at least 8"),
        ("", "YAML mapping"),
        ("tokens: [a", "line 1"),
        ("scene_filter: {}\nreactive_all_mapping: [[a, b, []]]", "entry 1 of reactive_all_mapping"),
        ("scene_filter: {}\nreactive_all_mapping: [[a, b, [[c, a]]]]", "token a more than once"),
    ],
)
def test_a_malformed_split_says_why(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"(?s)mine\.yaml.*{message}"):
        read_split(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("navtest", (136, 12_146, 0)), ("navhard_two_stage", (76, 450, 5462)), ("warmup_two_stage", (7, 16, 204))],
)
def test_official_splits(shared, name, sizes):
    split = read_split(shared / f"data/navsim/train_test_split/{name}.yaml")
    assert (len(split.log_names), len(split.tokens), sum(2 * len(group.pairs) for group in split.groups)) == sizes
