"""A spectrum minus a transfer function's frequency response."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robustid.data.spectrum import Spectrum
from robustid.models.linear.response import to_numpy_scalars
from robustid.models.plant import Plant
from robustid.models.protocols import DataScales
from robustid.models.symbolic import expression as ex
from robustid.models.symbolic.formula import Formula
from robustid.numerics.arrays import Complexes, Floats, Numbers
from robustid.numerics.statistics import compute_local_magnitude, compute_quantile
from robustid.residuals.base import Residuals, Values, Weighting
from robustid.residuals.cache import Chunk, Evaluation


@dataclass(frozen=True, eq=False)
class FrequencyError(Residuals):
    """The real parts by falling frequency, then the imaginary parts by rising, so that neighbours are similar."""

    plant: Plant
    formula: Formula
    spectrum: Spectrum
    weighting: Weighting

    @cached_property
    def response(self) -> Complexes:
        return self.spectrum.response[self.spectrum.sorted_rows]

    @cached_property
    def s(self) -> Complexes:
        return np.asarray(2j * np.pi * self.spectrum.frequency[self.spectrum.sorted_rows], dtype=np.complex128)

    @cached_property
    def divisors(self) -> Floats:
        """Of each point's residual: its modulus, or that of its neighbours if it is an outlier."""
        modulus = np.abs(self.response)
        if self.weighting == "absolute":
            return np.ones(modulus.size)
        local = compute_local_magnitude(modulus)
        return np.where((modulus > local / 3) & (modulus < 3 * local), modulus, local)

    @cached_property
    def measured(self) -> Floats:
        return self.stack_parts(self.response)

    @cached_property
    def scales(self) -> DataScales:
        # A corner a decade below the lowest frequency still shapes the points above it.
        gain = compute_quantile(np.abs(self.response), 0.5) or 1.0
        return DataScales(2 / self.s[-1].imag, 10 / self.s[0].imag, 1.0, gain)

    def stack_parts(self, points: Numbers) -> Floats:
        """Complex values along the last axis, in the layout and scale of the residuals."""
        scaled = points / self.divisors
        return np.concatenate([scaled.real[..., ::-1], scaled.imag], axis=-1)

    def split_parts(self, stacked: Floats) -> tuple[Floats, Floats]:
        """The entries for the real and for the imaginary parts, by rising frequency."""
        return stacked[: self.s.size][::-1], stacked[self.s.size :]

    def find_data_fault(self, parameter_count: int) -> str | None:
        if 2 * self.s.size < parameter_count + 2:
            return (
                f"Too few points: {self.s.size}, for {parameter_count} free parameters. At least "
                f"{(parameter_count + 3) // 2} are needed. Use a wider band, or fix some parameters."
            )
        return None if self.measured.any() else "The response is zero at every point. Check real= and imag=."

    def _build_evaluation(self, values: Values, wrt: Sequence[str], noise_scale: float) -> Evaluation:
        def generate_chunks() -> Iterator[Chunk]:
            stack = ex.evaluate_with_gradient(self.formula.expression, to_numpy_scalars(values), self.s, wrt)
            stack = self.stack_parts(stack)
            yield self.measured - stack[0], stack[1:]

        return Evaluation((dict(values), tuple(wrt)), 1.0, 0.0, generate_chunks)
