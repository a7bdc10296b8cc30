"""Thresholds of the default method. Those compiled into the per-sample loop are in `newton_filter`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrackerOptions:
    """A memory is the time in which a sample's weight falls to 1/e."""

    min_memory_samples: int = 16
    """Samples. Fewer cannot estimate both the parameters and the noise scale."""

    # Batch fits
    min_fit_samples: int = 32
    """Samples before the first batch fit, and after a reset. Fewer do not separate outliers from the response."""
    fit_samples_per_parameter: int = 12
    """The first batch fit waits for this many samples per free parameter, rounded up to a power of two."""
    sufficient_fit_samples: int = 4096
    """Samples. A well-determined fit of this many is the last, because the recursion is then as accurate."""
    max_fit_samples: int = 16384
    """Samples. It bounds the latency of a batch fit and the size of the buffer."""
    max_fit_age: float = 3.0
    """Memories. Older samples would weigh less than 5%, and may describe a system that has since changed."""
    min_fit_window: int = 128
    """Samples that a batch fit uses whatever their age, so that a short memory still gives a fit."""
    max_fit_iterations: int = 60
    """A fit that needs more iterations is better repeated on more samples."""
    max_relative_stderr: float = 0.03
    """Of each nonlinear parameter in a well-determined fit. It is within `nonlinear_trust_radius`."""

    # Initial filter state
    min_width_ratio: float = 1.5
    """Kernel width over median absolute error. A narrower kernel would reject ordinary noise."""
    max_width_ratio: float = 30.0
    """A wider kernel would no longer reject outliers."""
    output_resolution: float = 1e-6
    """Relative to the output's scale. It is the least kernel width, since the simulation is no more accurate."""
    prior_fit_samples: int = 256
    """A fit passed to `Tracker` weighs as at most this many samples, because the system may have changed since."""

    # Relinearization
    nonlinear_trust_radius: float = 0.05
    """Relative change of a nonlinear parameter that triggers relinearization. The error grows with its square."""
    linear_trust_radius: float = 0.2
    """The same for a linear parameter, which only scales the other parameters' sensitivities."""
    min_trust_radius_stderrs: float = 2.0
    """Standard errors. A smaller change is noise, and not worth a relinearization."""
    min_relinearization_interval: int = 16
    """Samples. Each relinearization replays the input history, so their rate is limited."""
    max_relinearizations_per_memory: int = 16
    """The same limit, relative to the memory or, if that is longer, to the stream so far."""
    max_relinearization_interval: int = 1 << 16
    """Samples. Relinearization also compresses the buffer, so this bounds its size."""
    backtracking_fractions: tuple[float, ...] = (1.0, 0.5, 0.1, 0.0)
    """Fractions of the step to the estimate that are tried in turn, until the model can be simulated."""
    max_step_factor: float = 4.0
    """Bound on the change of a log-scaled parameter between linearizations. It preserves the sign."""

    # Input history
    history_cells_per_octave: int = 1024
    """Cells per doubling of age: a cell spans at most about a thousandth of its age."""
    default_horizon: float = 1e9
    """Steps. Older input is merged into one cell. Storage grows only with its logarithm."""
    min_horizon: float = 100.0
    """Steps. The horizon also bounds the slowest simulated mode."""
    replay_time_constants: float = 30.0
    """A discrete model's state is rebuilt from this many time constants of input: exp(-30) is near rounding error."""
    max_replay_samples: int = 1 << 18
    """Samples. It bounds the cost of that replay for a pole near 1."""
    max_input_lag: int = 1 << 15
    """Samples. It bounds the buffer when the estimated dead time is very long."""
    simulation_tolerance: float = 1e-6
    """Relative error of the mode expansion. It is looser than a batch fit's, which saves modes."""

    # Input gate
    gate_delay: int = 4
    """Samples, beyond the model's lag, for which an out-of-range input is withheld so that the output can respond."""
    gate_error_ratio: float = 0.5
    """A withheld input is restored if it reduces the sum of absolute prediction errors below this fraction."""

    # Charge curve
    knot_margin: float = 0.1
    """Fraction of the knots' range. They are extended when the charge is this near an end, before it extrapolates."""
    knot_extension: float = 0.35
    """Fraction of that range that is added beyond the charge. Each extension loses detail, so they should be rare."""


OPTIONS = TrackerOptions()
