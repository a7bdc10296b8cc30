"""`approximate`: a model of low integer order that matches any other over a band of frequencies."""

import math
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import require_positive, to_real_array
from robustid.data.conditions import Hold, parse_hold
from robustid.data.origin import format_count
from robustid.errors import InputError
from robustid.export.c_code import format_c_header
from robustid.export.scripts import format_matlab_script, format_python_module
from robustid.export.spice import format_subcircuit
from robustid.export.state_space import StateSpaceMatrices, realize_continuous, realize_discrete
from robustid.export.terms import InputDynamics, describe_error, fit_terms, has_discrete_block
from robustid.export.text import require_identifier
from robustid.fit_type import Fit
from robustid.models.linear.discrete import Discrete
from robustid.models.linear.transfer import Transfer
from robustid.models.model import Model
from robustid.models.system import to_model
from robustid.numerics.arrays import Complexes
from robustid.numerics.threads import limit_blas_threads
from robustid.online.adaptive.engine import AdaptiveEngine
from robustid.online.tracker import Tracker
from robustid.results.summary import get_first_record


@dataclass(frozen=True, eq=False)
class Approximation:
    """The result of `approximate`. Dead times, feedthrough, 1/s integrators and discrete models stay exact.

    Only `to_c` includes curves, the offset and the baseline. Every `dt` is in the model's time unit.

    Attributes:
        model: The exact model, linearized if `at` was given.
        band: The lowest and highest frequency of the approximation, in Hz. None if the model is entirely discrete.
        tolerance: The requested bound on `error`.
        error: The largest relative error of any input's frequency response in the band.
        terms: For each input, its delayed rational terms or its `Discrete` block.
        dt: The sampling step of the fitted record, if that is uniform.
        hold: The intersample behavior of the fit or tracker, and otherwise "zoh".
        typical_dt: The default step of `to_c` if `dt` is None: an uneven record's median step, or a tracker's step.
    """

    model: Model
    band: tuple[float, float] | None
    tolerance: float
    error: float
    terms: tuple[InputDynamics, ...]
    dt: float | None = None
    hold: Hold = "zoh"
    typical_dt: float | None = None

    @property
    def order(self) -> int:
        """The number of states, without those for dead times."""
        return sum(
            max(block.na, block.nb - 1) if isinstance(block, Discrete) else sum(term.rational.order for term in block)
            for block in self.terms
        )

    def frequency_response(self, frequency: ArrayLike, input: int = 1) -> Complexes:
        """Evaluate the approximated linear block of one input.

        Args:
            frequency: Frequencies in Hz, of any shape.
            input: The input's number, counted from 1.

        Returns:
            The complex response, with the shape of `frequency`.

        Raises:
            InputError: `frequency` is not an array of real numbers.
        """
        block, s = self.terms[input - 1], np.asarray(2j * np.pi * to_real_array(frequency, "frequency"))
        if isinstance(block, Discrete):
            return block.frequency_response(frequency, self.dt)
        return cast(Complexes, np.sum([term(s) for term in block], axis=0))

    def state_space(self, dt: float | None = None) -> StateSpaceMatrices:
        """Compute state-space matrices.

        Args:
            dt: The sampling step of a zero-order-hold discretization, in which dead times are exact. Without it, a
                continuous model stays continuous, and a dead time becomes a Padé approximation that adds at most
                `tolerance` to the error. A discrete model keeps its own step.

        Returns:
            The named tuple (A, B, C, D, dt), of shapes (state, state), (state, input), (1, state) and (1, input).
            Its `dt` is None in continuous time.

        Raises:
            InputError: The model has a curve, `dt` is invalid or differs from a discrete model's step, a dead time is
                too long, or a continuous model has a series inductance.
        """
        self._check_linear()
        if dt is None and not has_discrete_block(self.terms):
            assert self.band is not None
            return realize_continuous(self.terms, self.band[1], self.tolerance)
        return realize_discrete(self.terms, self._resolve_step(dt))

    def to_scipy(self, dt: float | None = None) -> Any:
        """Return `state_space(dt)` as a `scipy.signal.StateSpace`. It raises the same errors."""
        from scipy.signal import StateSpace

        *matrices, step = self.state_space(dt)
        return StateSpace(*matrices) if step is None else StateSpace(*matrices, dt=step)

    def to_control(self, dt: float | None = None) -> Any:
        """Return `state_space(dt)` as python-control's `StateSpace`.

        Raises:
            InputError: python-control is not installed, or as in `state_space`.
        """
        try:
            import control
        except ImportError:
            raise InputError("python-control is not installed. Install it with: pip install control") from None
        *matrices, step = self.state_space(dt)
        return control.ss(*matrices, step or 0)

    def to_matlab(self, dt: float | None = None, *, name: str = "sys") -> str:
        """Generate a MATLAB or Octave script that creates an `ss` object.

        Args:
            dt: As in `state_space`. Without it, if no input has several dead times, they are exact, as `InputDelay`.
            name: The object's variable. A keyword, such as "end", gets the suffix "_model".

        Returns:
            The script's text.

        Raises:
            InputError: `name` is not an identifier, or as in `state_space`.
        """
        self._check_linear()
        single_terms = [block[0] for block in self.terms if not isinstance(block, Discrete) and len(block) == 1]
        if dt is None and len(single_terms) == len(self.terms):
            undelayed = replace(self, terms=tuple((replace(term, delay=0.0),) for term in single_terms))
            system, delays = undelayed.state_space(), [term.delay for term in single_terms]
        else:
            system, delays = self.state_space(dt), []
        return format_matlab_script(system, delays, require_identifier(name), self._list_header_notes())

    def to_python(self, dt: float | None = None) -> str:
        """Return the text of a module that defines `state_space(dt)` with NumPy alone. It raises the same errors."""
        return format_python_module(self.state_space(dt), self._list_header_notes())

    def to_spice(self, *, name: str = "ladder") -> str:
        """Generate a SPICE subcircuit of positive elements, in SI units, for a passive impedance.

        Args:
            name: The subcircuit's name. One that SPICE reserves, such as "gnd", gets the suffix "_model".

        Returns:
            The netlist, whose terminals are p and n.

        Raises:
            InputError: The model is not a passive RC impedance with one input, or `name` is not an identifier.
        """
        self._check_linear()
        linear = self.model.plant.linear_blocks[0].to_standalone(self.model.params)
        if len(self.terms) > 1 or not isinstance(linear, Transfer) or self.band is None:
            raise InputError("A SPICE ladder needs a formula or a circuit with one input.")
        title = self._list_header_notes()[0]
        return format_subcircuit(linear, self.model.units, self.band, self.tolerance, require_identifier(name), title)

    def to_c(self, dt: float | None = None, *, name: str = "model", hold: Hold | None = None) -> str:
        """Generate a header for C99 and C++ that steps the whole model, with its curves, offset and baseline.

        Args:
            dt: The time between calls. By default the fitted record's step, or its median step if it is uneven.
            name: The prefix of every identifier.
            hold: The input between calls: "zoh", "linear" or "backward". By default the attribute `hold`.

        Returns:
            The header's text. Its first comment shows the calls.

        Raises:
            InputError: An argument is invalid, `dt` is needed and unknown, a dead time exceeds 100,000 steps, or a
                basis function is Python code.
        """
        is_step_irrelevant = dt is None and self.dt is None and not self.model.plant.is_continuous
        step = 1.0 if is_step_irrelevant else self._resolve_step(self.typical_dt if dt is None else dt)
        hold = self.hold if hold is None else parse_hold(hold)
        return format_c_header(self.model, self.terms, step, hold, require_identifier(name), self._list_header_notes())

    def _resolve_step(self, dt: float | None) -> float:
        if dt is None and self.dt is None and self.band is not None:
            raise InputError("Pass the sampling step dt.")
        step = require_positive(self.dt or 1.0 if dt is None else dt, "dt")
        if has_discrete_block(self.terms) and self.dt is not None and not math.isclose(step, self.dt, rel_tol=1e-6):
            raise InputError(
                f"The discrete model is valid only at its own step, {self.dt:g}, not at dt={step:g}. Omit dt, or fit a "
                "formula in s."
            )
        return step

    def _check_linear(self) -> None:
        plant = self.model.plant
        if any(curve is not plant.baseline for curve in plant.curves):
            raise InputError(
                "This export is linear, and the model has a curve. Pass an operating point (at), or export C."
            )

    def _list_header_notes(self) -> list[str]:
        units = ", ".join(f"{role} in {unit}" for role, unit in self.model.units.items())
        return [f"Made by robustid from {self.model}", str(self), f"Units: {units or 'not stated'}"]

    def __str__(self) -> str:
        if self.band is None:
            return "Exact, as the model is discrete"
        return f"{format_count(self.order, 'state')}; {describe_error(self.error, self.band)}"


@limit_blas_threads()
def approximate(
    model: Model | Fit | Tracker | str,
    band: tuple[float, float] | None = None,
    *,
    tolerance: float = 0.01,
    at: ArrayLike | None = None,
) -> Approximation:
    """Find the rational approximation of the lowest order that meets a tolerance over a band of frequencies.

    Args:
        model: A model or formula with every value set, a fit, or a tracker at its current estimate.
        band: The lowest and highest frequency, in Hz (cycles per unit of the model's time). For a fit it defaults to
            the band of its data, which is widened if they include a record. A discrete model needs none.
        tolerance: The largest relative error of the frequency response, between 0 and 1.
        at: A steady input, or one for each input, at which to linearize a model with curves first.

    Returns:
        The approximation, with its `order`, its `error`, and methods that export it.

    Raises:
        InputError: A parameter has no value, `band` or `tolerance` is missing or invalid, or no approximation meets
            `tolerance`.
    """
    if isinstance(model, Fit):
        band = band or _compute_default_band(model)
    exact = model.model if isinstance(model, Fit | Tracker) else to_model(model)
    exact.plant.check_time_response()
    if at is not None:
        exact = exact.linearised(at).with_units(exact.units)
    if not require_positive(tolerance, "tolerance") < 1:
        raise InputError(f"tolerance must be a fraction below 1, such as 0.01 for 1%, not {tolerance:g}.")
    blocks = [block.to_standalone(exact.require_values()) for block in exact.plant.linear_blocks]
    band = None if all(isinstance(block, Discrete) for block in blocks) else _require_band(band)
    dynamics: list[InputDynamics] = []
    max_error = 0.0
    for block in blocks:
        if isinstance(block, Discrete):
            dynamics.append(block)
        else:
            assert isinstance(block, Transfer) and band is not None
            terms, error = fit_terms(block, band, tolerance)
            dynamics.append(terms)
            max_error = max(max_error, error)
    return Approximation(exact, band, tolerance, max_error, tuple(dynamics), *_get_sampling(model))


def _compute_default_band(fit: Fit) -> tuple[float, float]:
    limits = [limit for summary in fit.summaries for limit in summary.band]
    # A transient also has content below the record's lowest frequency, and a step above its Nyquist frequency.
    return (min(limits) / 4, 2 * max(limits)) if fit.hold else (min(limits), max(limits))


def _require_band(band: tuple[float, float] | None) -> tuple[float, float]:
    if not isinstance(band, list | tuple) or len(band) != 2:
        raise InputError(f"band must be the approximation's lowest and highest frequency in Hz, not {band!r}.")
    low, high = require_positive(band[0], "The band's start"), require_positive(band[1], "The band's end")
    if not low < high:
        raise InputError(f"band must be increasing, not from {low:g} to {high:g} Hz.")
    return low, high


def _get_sampling(source: Model | Fit | Tracker | str) -> tuple[float | None, Hold, float | None]:
    """Return the `dt`, `hold` and `typical_dt` of an `Approximation` of `source`."""
    if isinstance(source, Fit) and (summary := get_first_record(source.summaries)) is not None:
        median_step = 0.5 / summary.band[1]  # the band ends at the Nyquist frequency
        return source.dt, source.hold or "zoh", _round_step(median_step) if source.dt is None else None
    engine = source.engine if isinstance(source, Tracker) else None
    if isinstance(engine, AdaptiveEngine) and (linearization := engine.state.linearization):
        step = linearization.step
        return None, linearization.hold, step if linearization.is_uniform else _round_step(step)
    return None, "zoh", None


def _round_step(step: float) -> float:
    """Return the shortest decimal within 1% of `step`, which recovers a logger's nominal step from jittery stamps."""
    candidates = (float(f"{step:.{digits}g}") for digits in (1, 2, 3))
    return next(candidate for candidate in candidates if abs(candidate - step) <= 0.01 * step)
