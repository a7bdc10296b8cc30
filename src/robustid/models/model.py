"""The base classes of models."""

from abc import abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import build_time_grid, require_finite, to_finite_inputs
from robustid.data.conditions import Hold, Initial, get_presample_levels, parse_hold, parse_initial
from robustid.errors import InputError
from robustid.models.composition import stream_block
from robustid.models.linear_block import LinearBlock
from robustid.models.parameter import INITIAL_CHARGE
from robustid.models.parametrized import Parametrized
from robustid.models.plant import Path, Plant
from robustid.models.presample import OFFSET
from robustid.models.protocols import SimulationContext
from robustid.numerics.arrays import Floats


class Model(Parametrized):
    """y = offset + the model's response to u."""

    _extra_names = (OFFSET,)
    _units: Mapping[str, str] = MappingProxyType({})

    @property
    def units(self) -> Mapping[str, str]:
        """The known units, by role: "time", "input" and "output". Several inputs are "input 1" and so on."""
        return MappingProxyType(dict(self._units))

    def with_units(self, units: Mapping[str, str]) -> Self:
        """Label the model with units. No value is converted.

        Args:
            units: By role, as in `units`.

        Returns:
            A copy with these units in place of any earlier ones.
        """
        model = self._make_copy()
        model._units = {str(role): str(unit) for role, unit in units.items()}
        return model

    @property
    @abstractmethod
    def plant(self) -> Plant:
        """The model's block structure, with the parameter names of `names`."""

    @abstractmethod
    def with_plant(self, plant: Plant) -> Self:
        """Replace the block structure.

        Args:
            plant: Like `self.plant`, except possibly for knots and polarity.

        Returns:
            A copy with the same parameter names and values.
        """

    def linearised(self, at: ArrayLike) -> Model:
        """Linearize around a steady input, ignoring any baseline.

        Args:
            at: The input level, in the input's unit, or one level for each input.

        Returns:
            The linear model, with an offset that matches the steady output. A linear model returns itself.

        Raises:
            InputError: If a parameter has no value, `at` has the wrong length, a curve is not finite there, or an
                integrator precedes an output curve.
        """
        return self

    def gain(self, at: ArrayLike) -> float | tuple[float, ...]:
        """Compute the slope of the steady-state output with respect to a steady input.

        Args:
            at: The input level, in the input's unit, or one level for each input.

        Returns:
            The gain in output unit per input unit, or a tuple of one for each input. Infinite for an integrator.

        Raises:
            InputError: As `linearised` does.
        """
        linear_model = self.linearised(at)
        gains = tuple(
            path.linear.to_standalone(linear_model.params).compute_dc_gain() for path in linear_model.plant.paths
        )
        return gains[0] if len(gains) == 1 else gains

    def simulate(
        self,
        u: ArrayLike,
        *,
        dt: float | None = None,
        t: ArrayLike | None = None,
        hold: Hold = "zoh",
        initial: Initial = "rest",
        charge: float = 0.0,
    ) -> Floats:
        """Simulate the output.

        Args:
            u: The input, of shape (N,), or (N, inputs) for several. Every sample must be finite.
            dt: The sampling step, in the model's time unit. A discrete model without a baseline needs no `dt` or `t`.
            t: Non-decreasing time stamps of shape (N,), in place of `dt`.
            hold: The input between t[k-1] and t[k]: u[k-1] ("zoh"), a ramp ("linear") or u[k] ("backward").
            initial: The input before the first sample: zero ("rest"), its first value ("steady"), a level, or one
                level for each input.
            charge: The input's integral at the first sample, in input unit times time unit, for a charge baseline.

        Returns:
            The output at each sample, including the offset and any baseline, of shape (N,).

        Raises:
            InputError: If an argument is invalid, a parameter has no value, the model is not causal, or the response
                overflows.
        """
        plant, values = self.plant, self.require_values()
        inputs = to_finite_inputs(u, len(plant.paths))
        levels = get_presample_levels(parse_initial(initial), inputs[:, 0])
        if levels is None:
            raise InputError("With no output there is no state to estimate. Use 'rest', 'steady' or an input level.")
        is_time_optional = dt is None and t is None and not plant.is_continuous
        grid = build_time_grid(inputs.shape[1], 1.0 if is_time_optional else dt, t)
        initial_values = {
            **dict(zip(plant.level_names, levels, strict=True)),
            INITIAL_CHARGE: require_finite(charge, "charge"),
        }
        context = SimulationContext(grid, parse_hold(hold), {OFFSET: 0.0, **values, **initial_values})
        y = np.empty(inputs.shape[1])
        for chunk, signal in stream_block(plant.build_block().create_stepper, context, inputs):
            y[chunk] = signal.rows[0]
        if not np.isfinite(y).all() or any(
            path.linear.has_unresolved_instability(values, grid) for path in plant.paths
        ):
            sample_number = max(int(np.isfinite(y).argmin()), 1) + 1
            raise InputError(
                f"The response overflows by sample {sample_number}: the model is unstable. "
                "Simulate a shorter time, or check the signs of its parameters."
            )
        return y


class Linear(Model, LinearBlock):
    """Linear dynamics with one input: a complete model, and also a block of larger ones."""

    @property
    def plant(self) -> Plant:
        return Plant((Path("", None, self),))

    def with_plant(self, plant: Plant) -> Self:
        return cast(Self, plant.paths[0].linear.with_params(**self._values))
