"""Dates and timestamps as seconds since 1970."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_CLOCKS = ("%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_ORDERS = {  # each with a pattern for its start, once slashes are dashes
    "%Y-%m-%d": r"^\d{4}-",
    "%Y.%m.%d": r"^\d{4}\.",
    "%d-%m-%Y": r"^\d\d?-\d\d?-\d{4}",
    "%m-%d-%Y": r"^\d\d?-\d\d?-\d{4}",
    "%d.%m.%Y": r"^\d\d?\.\d\d?\.\d{4}",
    "%d %b %Y": r"^\d\d? \pL+ \d{4}",
    "%b %d, %Y": r"^\pL+ +\d\d?, \d{4}",
}
_HOUR = 3600
_FIRST_OFFICE_HOUR = 8
_LAST_SECOND = 2**32  # in the year 2106


def date_seconds(text: pa.Array, day_first: bool) -> np.ndarray:
    """NaN for other text, and for 01/02/2024 unless the format is known to put the day first."""
    text = pc.replace_substring(text, "/", "-")
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            text.slice(0, 1).cast(pa.timestamp("ns", zone))  # a whole column is slow to fail
            return text.cast(pa.timestamp("ns", zone)).cast(pa.int64()).to_numpy() // 1000 / 1e6
    parts = pc.extract_regex(text, r"^(?P<whole>.*?)(?P<fraction>(?:[.,]\d+)?)$")
    distinct = pc.struct_field(parts, "whole").dictionary_encode()
    dates = distinct.dictionary
    orders = {
        # strptime would take the 07 of 07-07-17 for a year, so the four digits are looked for.
        order: _read(pc.if_else(pc.match_substring_regex(dates, start), dates, None), order)
        for order, start in _ORDERS.items()
    }
    by_day, by_month = orders.pop("%d-%m-%Y"), orders.pop("%m-%d-%Y")
    if not day_first:
        either = np.isfinite(by_day - by_month) & (by_day != by_month)
        by_day = np.where(either, np.nan, np.fmax(by_day, by_month))
    seconds = pa.array(np.fmax.reduce([by_day, *orders.values()])).take(distinct.indices)
    digits = pc.utf8_slice_codeunits(pc.struct_field(parts, "fraction"), 1)
    fraction = pc.binary_join_element_wise("0.", digits, "").cast(pa.float64())
    return pc.add(seconds, fraction).to_numpy(zero_copy_only=False)


def _read(dates: pa.Array, order: str) -> np.ndarray:
    readings = [
        pc.strptime(dates, f"{order} {clock}", "s", error_is_null=True) for clock in _CLOCKS
    ]
    return pc.coalesce(*readings).cast(pa.int64()).cast(pa.float64()).to_numpy(zero_copy_only=False)


def epoch_seconds(stamps: np.ndarray, unpadded_microseconds: bool = False) -> np.ndarray:
    """Timestamps in seconds or in any decimal fraction of one, as their size tells."""
    if not (stamps > _LAST_SECOND).any():
        return stamps
    with np.errstate(invalid="ignore"):  # infinities are no times
        scale = 10 ** np.ceil(np.log10(np.fmax(stamps / _LAST_SECOND, 1)))
        return stamps // scale + stamps % scale / (1e6 if unpadded_microseconds else scale)


def restore_afternoons(seconds: np.ndarray, unmarked: np.ndarray, years: tuple[int, ...]) -> int:
    """Moves 1:00 to 7:59 on by 12 hours, in place, in daytime captures on a 12-hour clock.

    Only the `unmarked` times can be on one: those with neither AM nor PM, nor the year first.
    """
    hour = seconds // _HOUR % 24
    year = seconds.astype("datetime64[s]").astype("datetime64[Y]").astype(int) + 1970
    captured = unmarked & np.isin(year, years)
    if ((hour[captured] < 1) | (hour[captured] > 12)).any():
        return 0
    afternoon = captured & (hour < _FIRST_OFFICE_HOUR)
    seconds[afternoon] += 12 * _HOUR
    return int(afternoon.sum())
