import json
from dataclasses import fields, replace

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from product_robots import differential, model_of

from sm_bootstrap import InputError, Model, load_calibration, save_calibration
from sm_bootstrap.bootstrap.actuator import Steering
from sm_bootstrap.bootstrap.records import model_from_record, model_record
from sm_bootstrap.chain import Chain, Source

FULL = model_of(
    differential(right=1 / 19),
    ("a*cos(s)", "a*sin(s)"),
    reasons=("Drive: a loop.",),
    known=np.array([[0.6, 0.8]]),
    scale="scan",
    mirror="user",
    front="input",
    lag=0.3,
    steering=Steering("s", "fixed axle", 1.01, -0.02, 1e-5, np.inf),
    lidar_pose=(0.1, -0.2, 3.0),
    mount_known=True,
    drift=np.array([1e-9, 2e-9, 3.0]),
    effort=np.eye(2),
    notes=("é # not a comment",),
    settings={"group": "auto", "horizons": [6, 200], "nested": {"on": True}},
    sources=(Source("walk.csv", "1e" + "0" * 62),),
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("calibration") / "robot.yaml"


def assert_same(ours, theirs):
    for field in fields(Model):
        np.testing.assert_equal(getattr(ours, field.name), getattr(theirs, field.name), field.name)


def assert_refused_or_sound(path):
    try:
        model = load_calibration(path)
    except InputError as error:
        assert "\n" not in str(error)
        assert path.name in str(error)
    else:
        assert np.isfinite(model.matrix).all()
        assert model.matrix_std.shape == (model.parent.dimension, len(model.inputs))
        json.dumps(model_record(model), allow_nan=False)


@pytest.mark.parametrize(
    "model",
    [
        FULL,
        model_of(np.eye(6), "abcdef", group="SE3"),
        replace(FULL, known=np.empty((0, 2)), covariance=np.diag(np.full(6, np.inf))),
    ],
)
def test_every_field_comes_back_exactly(path, model):
    save_calibration(model, path)
    assert_same(load_calibration(path), model)
    text = json.dumps(model_record(model), allow_nan=False)
    assert_same(model_from_record(json.loads(text)), model)


@settings(max_examples=40)
@given(st.text() | st.sampled_from(["1e3", "no", "~", "*a", "!!python/none", "2020-01-01", "\x85"]))
def test_names_stay_text(path, name):
    save_calibration(model_of(differential(), (name, "b")), path)
    assert load_calibration(path).inputs == (name, "b")


def test_the_first_version_still_opens(formats):
    model = load_calibration(formats / "calibration_v1.yaml")
    assert (model.group, model.verdict) == ("SE2", "determined")
    assert model.inputs == ("u_left", "u_right")
    assert model.matrix[2] == pytest.approx([-0.625, 0.625], rel=0.01)
    assert len(model.sources[0].sha256) == 64
    assert not model.mount_known
    assert model.front == "assumed"


def test_a_file_without_a_front_shows_it_by_other_fields():
    def front(inputs, **fields):
        record = model_record(model_of(differential(), inputs, **fields))
        del record["front"]
        return model_from_record(record).front

    assert front("ab", settings={"drives_forward": "a"}) == "user"
    assert front(("vx", "wz"), scale="input") == "input"
    assert front("ab", scale="scan", mirror="scan") == "assumed"


def test_a_model_finds_its_inputs_in_another_log():
    model, steps = model_of(differential(), "ab"), np.array([[0.0, 0], [1, 3], [2, -1]])

    def path(inputs, names):
        return model.trajectory(Chain(inputs, steps, tuple(names), ("x", "y")))

    assert path(steps[:, ::-1], "ba") == pytest.approx(path(steps, "ab"))
    assert path(steps, ["u_a", "u_b"]) == pytest.approx(path(steps, "ab"))
    with pytest.raises(InputError, match="has the inputs l, r, but the model needs a, b"):
        path(steps, "lr")
    with pytest.raises(InputError, match="has the inputs a, but the model needs a, b"):
        path(steps[:, :1], "a")


def test_a_later_version_is_refused(path):
    save_calibration(FULL, path)
    path.write_text(path.read_text().replace("version: 2", "version: 3"))
    with pytest.raises(InputError, match="version"):
        load_calibration(path)


def test_a_file_is_never_evaluated(path):
    path.write_text(f"format: !!python/object/apply:os.mkdir ['{path.parent}/made']")
    with pytest.raises(InputError):
        load_calibration(path)
    assert not (path.parent / "made").exists()


@settings(max_examples=60)
@given(share=st.floats(0, 1), junk=st.binary(max_size=3), cut=st.booleans())
def test_a_damaged_file_is_refused_or_sound(path, share, junk, cut):
    save_calibration(FULL, path)
    content = path.read_bytes()
    place = int(share * len(content))
    path.write_bytes(content[:place] + junk + (b"" if cut else content[place + len(junk) :]))
    assert_refused_or_sound(path)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=6,
)


@settings(max_examples=120)
@given(key=st.sampled_from([field.name for field in fields(Model)]), value=values)
def test_an_ill_typed_field_is_refused_or_sound(path, key, value):
    save_calibration(FULL, path)
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {key: value}))
    assert_refused_or_sound(path)


def test_a_failed_write_leaves_the_earlier_file(path, monkeypatch):
    save_calibration(FULL, path)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(InputError, match="No space"):
        save_calibration(replace(FULL, lag=9.0), path)
    assert load_calibration(path).lag == 0.3
    assert list(path.parent.iterdir()) == [path]
