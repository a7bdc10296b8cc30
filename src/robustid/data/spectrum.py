"""A measured frequency response."""

import copy

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import apply_mask, make_readonly_copy, to_signal
from robustid.data.origin import Origin
from robustid.errors import InputError
from robustid.numerics.arrays import Complexes, Flags, Floats, Indices


class Spectrum:
    """A measured frequency response, such as an impedance. The arrays are read-only copies.

    Args:
        response: Complex values of shape (N,), in any order of frequency. NaN marks a missing point.
        frequency: Shape (N,), in Hz.
        omega: Shape (N,), in rad/s, in place of `frequency`.
        origin: The source file, columns and units, which `read` sets. Also an attribute.

    Raises:
        InputError: Unless exactly one of `frequency` and `omega` is given, no frequency is negative, and `response`
            is complex and equally long.
    """

    def __init__(
        self,
        *,
        response: ArrayLike,
        frequency: ArrayLike | None = None,
        omega: ArrayLike | None = None,
        origin: Origin | None = None,
    ) -> None:
        if frequency is not None and omega is None:
            frequency_hz = to_signal(frequency, "frequency")
        elif omega is not None and frequency is None:
            frequency_hz = to_signal(omega, "omega") / (2 * np.pi)
        else:
            raise InputError("Give either frequency (Hz) or omega (rad/s), and not both.")
        if not np.iscomplexobj(response):
            raise InputError("The response must be complex: real + 1j*imaginary.")
        self._frequency = make_readonly_copy(frequency_hz)
        self._response = make_readonly_copy(np.asarray(response, dtype=complex).ravel())
        if self._response.size != frequency_hz.size:
            raise InputError(f"There are {frequency_hz.size} frequencies but {self._response.size} responses.")
        if (frequency_hz < 0).any():
            raise InputError(f"Frequency {np.argmax(frequency_hz < 0) + 1} is negative. Check the frequency column.")
        self.origin = origin or Origin()
        self._scored = make_readonly_copy(np.isfinite(self._response) & np.isfinite(frequency_hz) & (frequency_hz > 0))

    @property
    def frequency(self) -> Floats:
        """The frequencies in Hz, of shape (N,)."""
        return self._frequency

    @property
    def response(self) -> Complexes:
        """The complex response, of shape (N,)."""
        return self._response

    @property
    def scored(self) -> Flags:
        """A mask of shape (N,): the points that a fit or a validation uses. It excludes zero frequency."""
        return self._scored

    @property
    def sorted_rows(self) -> Indices:
        """The indices of the scored points, by increasing frequency."""
        rows = np.flatnonzero(self._scored)
        return np.asarray(rows[np.argsort(self._frequency[rows], kind="stable")])

    def where(self, keep: ArrayLike) -> Spectrum:
        """Restrict the scored points by a mask.

        Args:
            keep: Booleans of shape (N,).

        Returns:
            A copy that is scored only where `keep` is true.

        Raises:
            InputError: If `keep` is not such a mask, or leaves no scored point.
        """
        spectrum = copy.copy(self)
        spectrum._scored = apply_mask(keep, self._scored)
        return spectrum

    def window(self, low: float | None = None, high: float | None = None) -> Spectrum:
        """Restrict the scored points to a frequency band.

        Args:
            low: The lowest frequency in Hz, inclusive. None sets no limit.
            high: The highest frequency in Hz, inclusive. None sets no limit.

        Returns:
            A copy that is scored only in the band.

        Raises:
            InputError: If the band has no scored point.
        """
        return self.where((self._frequency >= (low or 0)) & (self._frequency <= (np.inf if high is None else high)))

    def rescale(self, response_scale: float, frequency_scale: float, origin: Origin) -> Spectrum:
        """Convert the units of both axes.

        Args:
            response_scale: The factor applied to the response.
            frequency_scale: The factor applied to the frequencies.
            origin: The origin that states the new units.

        Returns:
            The converted copy.
        """
        spectrum = copy.copy(self)
        with np.errstate(invalid="ignore"):  # an infinite point is not scored
            spectrum._response = make_readonly_copy(self._response * response_scale)
        spectrum._frequency, spectrum.origin = make_readonly_copy(self._frequency * frequency_scale), origin
        return spectrum

    def __len__(self) -> int:
        return self._response.size

    def __repr__(self) -> str:
        return f"<Spectrum of {len(self)} points, {np.count_nonzero(self._scored)} scored>"
