"""The interface of the linear dynamics in a plant."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike

from robustid.models.parameter import Parameter
from robustid.models.parametrized import Parametrized
from robustid.models.protocols import DataScales, SimulationContext, Stepper, StepScaling
from robustid.numerics.arrays import Complexes, Floats
from robustid.numerics.time_grid import TimeGrid


class LinearBlock(Parametrized):
    """Linear dynamics G with one input and one output. `Linear` adds what makes them a complete model."""

    is_continuous: bool
    """Whether the response depends on the time between samples."""

    @property
    def polarity(self) -> int:
        """1, or -1 if the input has the opposite sign convention: y = offset - G·u."""
        return 1

    @property
    @abstractmethod
    def parameters(self) -> tuple[Parameter, ...]:
        """The bounds and transform of each of `names`."""

    @abstractmethod
    def create_stepper(self, context: SimulationContext) -> Stepper:
        """Start a simulation of G·u, without the offset.

        Args:
            context: The time grid, parameter values and derivatives to compute.

        Returns:
            A function from each input chunk, of one channel, to the output chunk.

        Raises:
            InputError: If the model cannot be simulated at these values or on this grid.
        """

    @abstractmethod
    def is_unstable(self, values: Mapping[str, float]) -> bool:
        """Test for a growing mode.

        Args:
            values: A value for each of `names`.

        Returns:
            True if a mode grows. An integrator or an undamped resonance does not count.
        """

    @abstractmethod
    def frequency_response(self, frequency: ArrayLike, dt: float | None = None) -> Complexes:
        """Evaluate G on the imaginary axis, or on the unit circle for a discrete model.

        Args:
            frequency: Any shape, in cycles per unit of time (Hz for seconds).
            dt: The sampling step. Only a discrete model needs it.

        Returns:
            Complex gains in output unit per input unit, with the shape of `frequency`. `polarity` is not applied.

        Raises:
            InputError: If a parameter has no value, `frequency` is not real, or a needed `dt` is not positive.
        """

    @abstractmethod
    def compute_dc_gain(self) -> float:
        """Compute the steady-state gain, including `polarity`.

        Returns:
            The gain in output unit per input unit. Infinite for an integrator.

        Raises:
            InputError: If a parameter has no value.
        """

    @abstractmethod
    def scale_gain(self, factor: float) -> LinearBlock:
        """Multiply the response by a constant.

        Args:
            factor: The multiplier.

        Returns:
            The scaled model, without an offset.

        Raises:
            InputError: If a parameter has no value.
        """

    @abstractmethod
    def get_gain_exponents(self, fixed: Mapping[str, float]) -> dict[str, float]:
        """Find the free parameters that set the overall gain.

        Args:
            fixed: The values of the parameters that must not change.

        Returns:
            Exponents by name, such that multiplying each parameter by c**exponent multiplies the response by c.
            Empty if there is no free gain.
        """

    @abstractmethod
    def get_presample_times(self, values: Mapping[str, float], grid: TimeGrid) -> Floats:
        """Choose the segments of an unknown presample input that can set the initial state.

        Args:
            values: A value for each of `names`.
            grid: The record's time grid.

        Returns:
            The start of each segment, in ticks before the record, earliest first.
        """

    def compute_step_scalings(
        self, scales: DataScales, free: Sequence[Parameter], fixed: Mapping[str, float]
    ) -> list[StepScaling]:
        """Define the norm in which a solver measures a step.

        Args:
            scales: The record's time and amplitude scales.
            free: The parameters being estimated. Those of other blocks are ignored.
            fixed: The values of the other parameters.

        Returns:
            The rows of the scaling matrix. A parameter that is in none is scaled by its effect on the residuals.
        """
        return []

    def check_time_response(self) -> None:
        """Check that the structure can be simulated in time.

        Raises:
            InputError: If it has no time response at any parameter values.
        """

    def has_unresolved_instability(self, values: Mapping[str, float], grid: TimeGrid) -> bool:
        """Test for an unstable pole so far above the sampling rate that a simulation would miss it.

        Args:
            values: A value for each of `names`.
            grid: The time grid of the simulation.

        Returns:
            True if the exact response overflows within a few samples, though the simulated one may be finite.
        """
        return False
