"""The user's settings of the default tracking method."""

from dataclasses import dataclass

from robustid.data.conditions import Hold, Initial
from robustid.residuals.output_error import NoiseLocation


@dataclass(frozen=True)
class TrackerSettings:
    """The arguments of `Tracker` that have these names. Durations are in the model's time unit."""

    dt: float | None = None
    memory: float | None = None
    memory_samples: float | None = None
    horizon: float | None = None
    hold: Hold | None = None
    initial: Initial | None = None
    noise_in: NoiseLocation | None = None
