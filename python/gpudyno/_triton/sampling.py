"""Decides how many launches to time, by the rules of `gpudyno bench` in docs/reference/measuring.md."""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

MIN_WARM_UPS = 5
# The fewest samples that give the median a 95% confidence interval.
MIN_SAMPLES = 6
# The first launch alone may be slow from loading.
MIN_LAUNCHES_BEFORE_CUTOFF = 2


class Plan(NamedTuple):
    duration_s: float
    """The longest time to sample. The warm-up takes a tenth of it, and sampling at least a tenth."""
    noise: float
    """Sampling stops once the median is known to within this fraction."""
    cutoff_ms: float
    """Sampling stops if even the fastest launch is slower than this."""


TRIAL = Plan(duration_s=0.02, noise=0.01, cutoff_ms=math.inf)
# One round of a finalist. With launches of over 20 ms, the usual dozen would take seconds.
FINAL = Plan(duration_s=0.05, noise=0.005, cutoff_ms=20)


def collect(sample: Callable[[], float], plan: Plan, clock: Callable[[], float] = time.monotonic) -> tuple[list[float], str]:
    """Returns the samples that follow the warm-up, and why they stopped: "threshold", "noise" or "time"."""
    samples: list[float] = []
    began = clock()
    while len(samples) < MIN_WARM_UPS or clock() - began < plan.duration_s / 10:
        samples.append(sample())
        if len(samples) >= MIN_LAUNCHES_BEFORE_CUTOFF and min(samples) > plan.cutoff_ms:
            return samples, "threshold"
    samples, began = [], clock()
    while True:
        samples.append(sample())
        elapsed = clock() - began
        if len(samples) >= MIN_SAMPLES and elapsed >= plan.duration_s / 10:
            if _is_precise(samples, plan.noise):
                return samples, "noise"
            if elapsed >= plan.duration_s:
                return samples, "time"


def _is_precise(samples: Sequence[float], noise: float) -> bool:
    """Says whether the median's 95% confidence interval reaches less than this fraction to either side."""
    ordered, n = sorted(samples), len(samples)
    low = max(0, int((n - 1.96 * math.sqrt(n)) / 2) - 1)
    return (ordered[n - 1 - low] - ordered[low]) / 2 < noise * ordered[n // 2]
