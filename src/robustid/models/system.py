"""Block-oriented models: static curves, the dynamics of each input, and a baseline."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import to_finite_signal
from robustid.errors import InputError, build_name_error
from robustid.models.linear.discrete import Discrete
from robustid.models.linear.transfer import Transfer
from robustid.models.model import Linear, Model
from robustid.models.parametrized import Parametrized
from robustid.models.plant import Path, Plant
from robustid.models.presample import OFFSET
from robustid.models.static.baselines import Baseline, ChargeCurve, Drift, Integral
from robustid.models.static.curves import Curve

KEY_TERM = "b0"
MAX_INPUTS = 50

type Dynamics = Model | str | Sequence[Model | str] | Mapping[str, Model | str]


def to_model(model: Any) -> Model:
    """Return `model`, or the `Transfer` of a formula."""
    if isinstance(model, Curve):
        raise InputError(f"{model} is a curve, and has no dynamics. For a static model, use Hammerstein({model}, '1').")
    return model if isinstance(model, Model) else Transfer(model)


def to_baseline(baseline: Any) -> Baseline | None:
    """Return `baseline`, or the one that it names. "constant" is None, since every model has an offset."""
    if baseline is None or isinstance(baseline, Baseline):
        return baseline
    baselines = {"constant": None, "drift": Drift(), "charge": ChargeCurve()}
    if not isinstance(baseline, str) or baseline not in baselines:
        raise InputError(
            f"{build_name_error('baseline', baseline, baselines)} Or give a Drift, ChargeCurve or ChargeTable."
        )
    return baselines[baseline]


class System(Model):
    """y = offset + baseline + output(the sum of each input's response).

    A parameter name that two parts use gets a prefix, as in `input.c1`, `output.c1` or `heater1.tau`.

    Args:
        dynamics: One model, or one for each input, in a list or by input name. Each is a formula, a `Transfer`, a
            `Circuit`, a `Discrete`, or a `Hammerstein` model without an output curve or a baseline.
        output: A static curve applied to the sum.
        baseline: A `Drift`, `ChargeCurve` or `ChargeTable`, or "constant", "drift" or "charge".

    Raises:
        InputError: If a part is of the wrong kind, there are not 1 to 50 inputs, or the baseline's input is absent.
    """

    def __init__(
        self, dynamics: Dynamics, *, output: Curve | None = None, baseline: Baseline | str | None = None
    ) -> None:
        if not isinstance(dynamics, Mapping):
            model_list: Any = dynamics if isinstance(dynamics, list | tuple) else [dynamics]
            dynamics = {f"u{k}": model for k, model in enumerate(model_list, 1)}
        if not 0 < len(dynamics) <= MAX_INPUTS:
            raise InputError(f"A system has 1 to {MAX_INPUTS} inputs, not {len(dynamics)}.")
        models = {str(label) if len(dynamics) > 1 else "": to_model(model) for label, model in dynamics.items()}
        for model in models.values():
            if len(model.plant.paths) > 1 or model.plant.output or model.plant.baseline:
                raise InputError(
                    f"Each input takes one curve and one block, not {model}. "
                    "Pass an output curve or a baseline to System as output= or baseline=."
                )
        paths = [_extract_path(model.plant.paths[0], model.params, label) for label, model in models.items()]
        self._assemble_plant(paths, output, to_baseline(baseline), [model.params for model in models.values()])

    def _assemble_plant(
        self, paths: Sequence[Path], output: Curve | None, baseline: Baseline | None,
        part_values: Sequence[Mapping[str, float]],
    ) -> None:  # fmt: skip
        if not (output is None or (isinstance(output, Curve) and not isinstance(output, Baseline))):
            raise InputError(f"The output curve must be a curve, such as Polynomial(2), not {output!r}.")
        if baseline and isinstance(baseline.source, Integral) and baseline.source.input_index >= len(paths):
            raise InputError(
                f"The baseline integrates input {baseline.source.input_index + 1}, but the system has {len(paths)}."
            )
        parts = (*(part for path in paths for part in (path.linear, path.curve)), output, baseline)
        name_counts = Counter(name for part in parts if part is not None for name in part.names)
        values: dict[str, float] = {}

        def qualify_part[Part: Parametrized](part: Part, prefix: str, input_names: Sequence[str] = ()) -> Part:
            """Prefix the names that several parts use, adding "input" to `input_names`, and collect the values."""
            new_names = []
            for name in part.names:
                qualifiers = [prefix, "input"] if name in input_names else [prefix]
                new_name = name if name_counts[name] == 1 else ".".join(filter(None, [*qualifiers, name]))
                new_names.append(new_name)
                if name in part.params:
                    values[new_name] = part.params[name]
            return part.with_names(new_names)

        def qualify_path(path: Path) -> Path:
            # The path's label does not distinguish its curve from its dynamics, nor an empty label from the output.
            ambiguous_names = [*path.linear.names, *(output.names if output and not path.label else ())]
            curve = path.curve and qualify_part(path.curve, path.label, ambiguous_names)
            return Path(path.label, curve, qualify_part(path.linear, path.label))

        self._plant = Plant(
            tuple(map(qualify_path, paths)),
            output and qualify_part(output, "output"),
            baseline and qualify_part(baseline, "baseline"),
        )
        if len(set(self._plant.names)) < len(self._plant.names):
            raise InputError("An input named 'output' or 'baseline' makes the parameter names ambiguous. Rename it.")
        super().__init__(self._plant.names)
        if given_offsets := [params[OFFSET] for params in part_values if OFFSET in params]:
            values[OFFSET] = sum(given_offsets)
        self._values = self.with_params(**values)._values

    @property
    def plant(self) -> Plant:
        return self._plant

    def with_plant(self, plant: Plant) -> Self:
        system = self._make_copy()
        system._plant = plant
        return system

    def with_baseline(self, baseline: Baseline | str | None) -> Self:
        """Replace the baseline.

        Args:
            baseline: As in `System`. None removes it.

        Returns:
            A copy that keeps the values of the other parts.

        Raises:
            InputError: If `baseline` is invalid, or its input is absent.
        """
        system = self._make_copy()
        paths = [_extract_path(path, self._values, path.label) for path in self._plant.paths]
        system._values = {}
        system._assemble_plant(paths, self.output_curve, to_baseline(baseline), [self._values])
        return system

    def replicate_inputs(self, names: Sequence[str]) -> System:
        """Extend a single-input system to several inputs.

        Args:
            names: The input names.

        Returns:
            A system in which each input has its own copy of the input curve and the dynamics.
        """
        system = System(dict.fromkeys(names, *self.inputs.values()), output=self.output_curve, baseline=self.baseline)
        return system.with_params(**{name: value for name, value in self._values.items() if name == OFFSET})

    @property
    def inputs(self) -> dict[str, Model]:
        """By input name, the model from that input to the sum, with its values and without the offset."""
        models: dict[str, Model] = {}
        for path in self._plant.paths:
            path = _extract_path(path, self._values, path.label)
            linear = cast(Linear, path.linear)
            models[path.label or "u"] = linear if path.curve is None else Hammerstein(path.curve, linear)
        return models

    @property
    def curve(self) -> Curve | None:
        """The input curve with its values, or None.

        Raises:
            InputError: If there are several inputs. Use `inputs`.
        """
        return self._get_single_path().curve

    @property
    def linear(self) -> Linear:
        """The linear dynamics with their values, without the offset.

        Raises:
            InputError: If there are several inputs. Use `inputs`.
        """
        return cast(Linear, self._get_single_path().linear)

    @property
    def output_curve(self) -> Curve | None:
        """The output curve with its values, or None."""
        return self._plant.output and self._plant.output.to_standalone(self._values)

    @property
    def baseline(self) -> Baseline | None:
        """The baseline with its values, or None."""
        return to_baseline(self._plant.baseline and self._plant.baseline.to_standalone(self._values))

    def _get_single_path(self) -> Path:
        if len(self._plant.paths) > 1:
            raise InputError(f"The system has several inputs. Pick one from .inputs: {', '.join(self.inputs)}.")
        return _extract_path(self._plant.paths[0], self._values, "")

    def linearised(self, at: ArrayLike) -> Model:
        values, levels = self.require_values(), to_finite_signal(np.atleast_1d(at), "The operating point")
        paths = [_extract_path(path, values, path.label) for path in self._plant.paths]
        if levels.size != len(paths):
            raise InputError(f"The operating point needs one level for each of the {len(paths)} inputs.")
        curve_outputs = np.array(
            [u if path.curve is None else path.curve(u) for path, u in zip(paths, levels, strict=True)]
        )
        slopes = np.array(
            [1.0 if path.curve is None else path.curve.slope(u) for path, u in zip(paths, levels, strict=True)]
        )
        gains, output = np.array([path.linear.compute_dc_gain() for path in paths]), self.output_curve
        if output is not None and np.isinf(gains).any():
            raise InputError("The dynamics integrate, so no steady input sets the output curve's operating point.")
        gains[np.isinf(gains)] = 0.0
        level = float(gains @ curve_outputs)
        if output is not None:
            level, slopes = float(output(level)), slopes * output.slope(level)
        if not math.isfinite(level + slopes.sum()):
            raise InputError(f"The curve has no finite value or slope at {at!r}.")
        scaled_dynamics = {
            path.label: cast(Linear, path.linear.scale_gain(float(slope)))
            for path, slope in zip(paths, slopes, strict=True)
        }
        model = scaled_dynamics[""] if len(scaled_dynamics) == 1 else System(scaled_dynamics)
        return model.with_params(offset=values.get(OFFSET, 0.0) + level - float((gains * slopes) @ levels))

    def _format_parts(self, format_part: Callable[[Parametrized], str]) -> str:
        paths = [
            format_part(path.linear)
            if path.curve is None
            else f"Hammerstein({format_part(path.curve)}, {format_part(path.linear)})"
            for path in self._plant.paths
        ]
        optional_parts = {"output": self._plant.output, "baseline": self._plant.baseline}
        options = "".join(f", {name}={format_part(part)}" for name, part in optional_parts.items() if part is not None)
        if len(paths) > 1:
            entries = (f"{path.label!r}: {text}" for path, text in zip(self._plant.paths, paths, strict=True))
            return f"System({{{', '.join(entries)}}}{options})"
        return f"{paths[0][:-1]}{options})" if self._plant.paths[0].curve else f"System({paths[0]}{options})"

    def _format_structure(self) -> str:
        return self._format_parts(lambda part: part._format_structure())

    def __str__(self) -> str:
        return self._format_parts(lambda part: part._format_structure() if isinstance(part, Linear) else str(part))


def _extract_path(path: Path, values: Mapping[str, float], label: str) -> Path:
    """Return `path` with standalone parameter names, its entries of `values`, and this `label`."""
    return Path(label, path.curve and path.curve.to_standalone(values), path.linear.to_standalone(values))


class Hammerstein(System):
    """y = offset + G·f(u): a static curve followed by linear dynamics.

    Unless it is set, a discrete G gets b0 = 1 (the key term), so that the curve carries the gain.

    Args:
        curve: The input curve f.
        linear: The dynamics G: a formula, a `Transfer`, a `Circuit` or a `Discrete`.
        output: A curve after G, which makes it a Hammerstein-Wiener model.
        baseline: As in `System`.

    Raises:
        InputError: If a part is of the wrong kind, or the formula cannot be parsed.
    """

    def __init__(
        self, curve: Curve, linear: Linear | str, output: Curve | None = None, *, baseline: Baseline | str | None = None
    ) -> None:
        dynamics = Transfer(linear) if isinstance(linear, str) else linear
        if not isinstance(curve, Curve) or isinstance(curve, Baseline) or not isinstance(dynamics, Linear):
            raise InputError(
                "Hammerstein needs a curve and then dynamics, as in Hammerstein(Polynomial(2), Discrete(2, 3))."
            )
        if isinstance(dynamics, Discrete) and KEY_TERM not in dynamics.params:
            dynamics = dynamics.with_params(**{KEY_TERM: 1.0})
        self._assemble_plant([Path("", curve, dynamics)], output, to_baseline(baseline), [dynamics.params])


class Wiener(System):
    """y = offset + g(G·u): linear dynamics followed by a static curve.

    Args:
        linear: The dynamics G: a formula, a `Transfer`, a `Circuit` or a `Discrete`.
        curve: The output curve g.
        baseline: As in `System`.

    Raises:
        InputError: If a part is of the wrong kind, or the formula cannot be parsed.
    """

    def __init__(self, linear: Linear | str, curve: Curve, *, baseline: Baseline | str | None = None) -> None:
        if not isinstance(linear, Linear | str) or not isinstance(curve, Curve):
            raise InputError("Wiener needs dynamics and then a curve, as in Wiener('K/(1 + tau*s)', Polynomial(2)).")
        super().__init__(linear, output=curve, baseline=baseline)
