"""The base class of models and curves: named, immutable parameter values."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Self

from robustid.data.checks import require_finite
from robustid.errors import InputError, build_name_error


class Parametrized(ABC):
    _values: Mapping[str, float] = MappingProxyType({})  # until with_params gives a copy its own
    _extra_names: tuple[str, ...] = ()

    def __init__(self, names: Sequence[str]) -> None:
        self._names = self._standalone_names = tuple(names)

    @property
    def names(self) -> tuple[str, ...]:
        """The parameter names, without the offset."""
        return self._names

    @property
    def params(self) -> Mapping[str, float]:
        """The values that have been set, by name. Read-only."""
        return MappingProxyType(dict(self._values))

    def with_params(self, /, **values: float) -> Self:
        """Set parameter values, which an estimator then holds fixed.

        Args:
            **values: By name: any of `names`, and `offset` for a model. Their units follow from those of the data.

        Returns:
            A copy with these values and any earlier ones.

        Raises:
            InputError: If a name is unknown or a value is not finite.
        """
        names = (*self.names, *self._extra_names)
        for name in values:
            if name not in names:
                raise build_name_error("parameter", name, names)
        merged = {**self._values, **{name: require_finite(value, name) for name, value in values.items()}}
        result = self._make_copy()
        result._values = {name: merged[name] for name in names if name in merged}
        return result

    def with_names(self, names: Sequence[str]) -> Self:
        """Rename the parameters, for use in a larger model.

        Args:
            names: One new name for each of `self.names`.

        Returns:
            A copy without values.
        """
        result = self._make_copy()
        result._names, result._values = tuple(names), {}
        return result

    def to_standalone(self, values: Mapping[str, float]) -> Self:
        """Extract a part of a larger model, undoing `with_names`.

        Args:
            values: The larger model's values. Those of other parts are ignored.

        Returns:
            A copy with its original parameter names and its own values.
        """
        pairs = zip(self._standalone_names, self.names, strict=True)
        return self.with_names(self._standalone_names).with_params(
            **{standalone_name: values[name] for standalone_name, name in pairs if name in values}
        )

    def _make_copy(self) -> Self:
        return copy.copy(self)

    @abstractmethod
    def _format_structure(self) -> str:
        """Return the constructor call that builds it, without parameter values."""

    def without_values(self) -> Self:
        """Clear the parameter values.

        Returns:
            A copy with the same structure and no values.
        """
        result = self._make_copy()
        result._values = {}
        return result

    def require_values(self) -> Mapping[str, float]:
        """Check that every parameter has a value.

        Returns:
            `params`.

        Raises:
            InputError: If any of `names` has no value.
        """
        if missing := [name for name in self.names if name not in self._values]:
            raise InputError(
                f"{self._format_structure()} has no value for {', '.join(missing)}. "
                f"Set it with .with_params({missing[0]}=…), or fit the model first."
            )
        return self._values

    def __str__(self) -> str:
        return self._format_structure()

    def __repr__(self) -> str:
        are_identifiers = all(name.isidentifier() for name in self._values)
        values = (
            ", ".join(f"{name}={value!r}" for name, value in self._values.items())
            if are_identifiers
            else f"**{self._values}"
        )
        return self._format_structure() + (f".with_params({values})" if values else "")

    def __eq__(self, result: object) -> bool:
        return isinstance(result, Parametrized) and repr(self) == repr(result)

    def __hash__(self) -> int:
        return hash(repr(self))
