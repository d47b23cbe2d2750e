"""A key that is given twice never loses a value without a word."""

import pytest

from ids.errors import InputError
from sweeps.data.reading import read_with_settings
from sweeps.spec.options import parse_assignments
from sweeps.spec.resolve import resolve
from sweeps.spec.spec import Spec


def resolved(*assignments):
    return resolve(Spec(study="rates", data=["x.csv"], set=parse_assignments(assignments)))


def test_every_ignored_column_is_left_out(flows_file):
    one, two, *others = read_with_settings(str(flows_file), []).features
    for given in (
        [f"ignore_columns={one}", f"ignore-columns={two}"],
        [f"ignore_columns={one},{two}"],
    ):
        assert list(read_with_settings(str(flows_file), given).features) == others


def test_a_repeated_setting_widens_its_axis():
    assert resolved("rate=10", "rate=20,30", "rate=10").spec.set["rate"] == [10, 20, 30]


@pytest.mark.parametrize("key", ["seeds", "label_column"])
def test_two_values_for_what_takes_one_are_refused(key):
    with pytest.raises(InputError, match=f"{key} .* takes one value"):
        resolved(f"{key}=2", f"{key}=3")


@pytest.mark.parametrize(
    ("text", "key"),
    [("set:\n  lr: 1\n  'lr': 2\n", "lr"), ("set: {lr: 1}\ndata: a\nset: {rate: 2}\n", "set")],
)
def test_a_spec_file_that_repeats_a_key_is_refused(tmp_path, text, key):
    (file := tmp_path / "spec.yaml").write_text(f"study: rates\n{text}")
    with pytest.raises(InputError, match=f"line 4 repeats the key `{key}`"):
        Spec.read(file)
