import pytest

from gpm.basics.numerals import percent, written, written_ratio


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (50183.2, "50,180"),
        (-0.000042137, "-0.00004214"),
        (999.96, "1,000"),
        (-0.0, "0"),
        (3e-30, "3e-30"),
        (float("inf"), "inf"),
    ],
)
def test_numbers_are_written_as_people_write_them(value, text):
    assert written(value) == text


def test_ratios_keep_their_distance_from_one_and_no_chance_is_certain():
    assert list(map(written_ratio, [1.000421, 0.96821, 2.3456])) == ["1.00042", "0.9682", "2.35"]
    assert list(map(percent, [0.001, 0.5, 0.996])) == ["under 1%", "50%", "over 99%"]
