import pytest

from sg_unblocker.config.duration import parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0", 0),
        ("0900", 900),
        ("0.5s", 0.5),
        ("15m", 900),
        (" 1h 30m ", 5400),
        ("1.5H", 5400),
        ("1d2h3m4s", 93_784),
    ],
)
def test_a_duration_is_read_in_seconds(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    "text", ["", "m", "-5m", "1h30", "1:30", "5ms", "1m1m", "1,5h", "nan", "inf", "9" * 400]
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match=r"not a duration|ten years"):
        parse_duration(text)
