import pytest

from gpm.basics.numerals import percent, written, written_interval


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


def test_an_interval_is_rounded_by_its_width():
    assert written_interval(-48021.1, -55276.4, -40765.7) == ["-48,000", "-55,000", "-41,000"]
    assert written_interval(1.00042, 1.00011, 1.00073, True) == ["1.00042", "1.00011", "1.00073"]
    assert written_interval(6.13, 0.198, 201.1, ratio=True) == ["6.13", "0.20", "201.10"]
    assert written_interval(0, 0, 0) == ["0", "0", "0"]


def test_no_chance_is_called_certain():
    assert list(map(percent, [0.001, 0.5, 0.996])) == ["under 1%", "50%", "over 99%"]
