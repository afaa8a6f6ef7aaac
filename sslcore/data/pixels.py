"""From deep pixel values and many bands to the 8-bit colours that models and screens take."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sslcore.data.account import Account
from sslcore.wording import counted, listed

FULL_SCALES = (1, 255, 4095, 65535)  # cameras and microscopes put 12-bit data in 16-bit files
NO_DATA = (-9999, -32768, -32767, 65535)  # the last is also a saturated sensor
LARGEST = 1e30  # beyond this, a value is float32's limit standing for "no data"
FAR = 8  # spans beyond the usual values, past which an image has no say in the scale
FEWEST_OF_A_KIND = 3
FEW_LEVELS = 16  # of 255


class PixelScale(NamedTuple):
    """The values that become black and white."""

    low: float
    high: float

    @property
    def is_set(self) -> bool:
        return self.low < self.high

    def apply(self, values: np.ndarray) -> np.ndarray:
        """As uint8. Values beyond the scale are clipped, and NaN is black."""
        with np.errstate(over="ignore", invalid="ignore"):
            levels = (values.astype(np.float32) - self.low) * (255 / (self.high - self.low or 1))
        levels[np.isnan(levels)] = 0
        return np.rint(levels.clip(0, 255)).astype(np.uint8)


UNSET = PixelScale(0, 0)  # of data that has no deep images


def literal_bytes(values: np.ndarray) -> np.ndarray:
    """As uint8, on the smallest full scale that holds these values."""
    if values.dtype == np.uint8:
        return values
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    if low < 0 or high > FULL_SCALES[-1]:
        values, full_scale = values - low, high - low or 1
    else:
        full_scale = next(scale for scale in FULL_SCALES if high <= scale)
    return np.rint(values * (255 / full_scale)).astype(np.uint8)


def as_colours(values: np.ndarray) -> np.ndarray:
    """One or three channels of (..., bands). Two are red and green; more are averaged in thirds, so that all count."""
    bands = values.shape[-1]
    if bands in (1, 3):
        return values
    if bands == 2:
        return np.concatenate([values, np.zeros_like(values[..., :1])], -1)
    thirds = np.stack([third.mean(-1, np.float32) for third in np.array_split(values, 3, -1)], -1)
    return np.rint(thirds).astype(np.uint8) if values.dtype == np.uint8 else thirds


def array_bytes(images: np.ndarray, scale: PixelScale | None) -> np.ndarray:
    """(n, height, width, bands) as uint8 colours. No scale is the literal reading."""
    if scale is None or images.dtype == np.uint8:
        return np.ascontiguousarray(literal_bytes(as_colours(images)))
    blocks = np.array_split(images, 1 + images.size // 2**22)  # which bounds the memory for floats
    return np.ascontiguousarray(np.concatenate([scale.apply(as_colours(block)) for block in blocks]))


def describe_colours(count: int, noun: str) -> str:
    """What `as_colours` does with that many bands or pages."""
    outcome = {2: "red and green", 3: "red, green and blue"}.get(count, "red, green and blue, averaged in thirds")
    return f"the {count} {noun}s became {outcome}"


def value_range(values: np.ndarray) -> PixelScale:
    """Of one image (height, width, bands), without fill values and lone hot pixels. NaN if it holds nothing else."""
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    low, high = _extremes(values)
    if low <= -9999 or high >= 65535:
        values[(np.abs(values) > LARGEST) | np.isin(values, NO_DATA)] = np.nan
        low, high = _extremes(values)
    if low <= 0:  # a border of zeros, say, around a narrow band of values
        next_low, _ = _extremes(values[values > low])
        if next_low - low > 4 * (high - next_low) > 0:
            values, low = np.where(values > low, values, np.nan), next_low
    # An extreme counts as far as a neighbouring pixel bears it out.
    first, second = values[:-1, :-1], values[1:, 1:]
    sure_low, sure_high = _extremes(np.maximum(first, second))[0], _extremes(np.minimum(first, second))[1]
    if sure_high > sure_low:
        margin = (sure_high - sure_low) / 10
        low, high = max(low, sure_low - margin), min(high, sure_high + margin)
    return PixelScale(low, high)


def common_scale(ranges: np.ndarray) -> PixelScale:
    """One scale for images with these (low, high) rows, which a few wild ones do not set."""
    lows, highs = ranges[~np.isnan(ranges[:, 0])].astype(float).T
    if not len(lows):
        return PixelScale(0, FULL_SCALES[-1])
    usual_low, usual_high = np.quantile(lows, 0.25, method="nearest"), np.quantile(highs, 0.75, method="nearest")
    reach = FAR * (usual_high - usual_low) or math.inf
    is_far = (lows < usual_low - reach) | (highs > usual_high + reach)
    if is_far.sum() < max(FEWEST_OF_A_KIND, len(lows) / 100):  # more may be the rare class that is sought
        lows, highs = lows[~is_far], highs[~is_far]
    low, high = np.quantile(lows, 0.005, method="lower"), np.quantile(highs, 0.995, method="higher")
    for full in FULL_SCALES:
        if low >= -0.05 * full and high <= 1.05 * full and (high - low >= full / 2 or low == high):
            return PixelScale(0, full)
    # Round figures, so that a few more images seldom change the scale.
    digits = 1 - math.floor(math.log10(span := high - low or abs(high)))
    step = 10.0**-digits
    low = round(math.floor(low / step) * step, digits)
    return PixelScale(low, round(math.ceil(max(high, low + span) / step) * step, digits))


def scale_account(scale: PixelScale, count: int, ranges: np.ndarray, names: Sequence[str]) -> Account:
    """Of `count` deep images, of which those with these ranges and names were measured."""
    ends = f"{scale.low:,g} is black, and {scale.high:,g} is white"
    summary = f"Pixels of more than 8 bits ({counted(count, 'image')}) share one scale: {ends}."
    lows, highs = ranges.T
    levels = scale.apply(ranges).astype(int)
    is_lost = (levels[:, 1] - levels[:, 0] <= FEW_LEVELS) & (highs > lows)
    is_lost |= highs - lows > FAR * (scale.high - scale.low)
    if not is_lost.any():
        return Account([summary])
    lost = listed([names[row] for row in np.flatnonzero(is_lost).tolist()], 3)
    way_out = "If they are in another unit, open them apart. The literal reading scales each image file by itself."
    return Account([summary], [f"These images show little contrast on the shared scale: {lost}. {way_out}"])


def blank_account(images: np.ndarray, names: Sequence[str]) -> Account:
    """Of 8-bit images, or their thumbnails."""
    pixels = images.reshape(len(images), -1)
    is_blank = (pixels.max(1) <= FEW_LEVELS) | (pixels.min(1) == 255)
    blank = [names[row] for row in np.flatnonzero(is_blank).tolist()]
    return Account(notices=[f"These images are all white, or all but black: {listed(blank, 3)}."] if blank else [])


def _extremes(values: np.ndarray) -> tuple[float, float]:
    """Without NaN, unless there is nothing else."""
    if values.size and not math.isnan(low := values.min()):  # much quicker than the below
        return float(low), float(values.max())
    return float(np.fmin.reduce(values, None, initial=np.nan)), float(np.fmax.reduce(values, None, initial=np.nan))
