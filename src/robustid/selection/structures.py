"""The model structures that the stepwise search moves among."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from robustid.models.linear.discrete import Discrete
from robustid.models.linear.transfer import Transfer
from robustid.models.model import Model
from robustid.models.notation import read_baseline, read_curve
from robustid.models.static.baselines import Baseline
from robustid.models.system import Hammerstein, System

LAG, FRACTIONAL, SECOND_ORDER = "K/(1 + tau*s)", "K/(1 + (tau*s)^alpha)", "K/(1 + a1*s + a2*s^2)"
_STATIC, _INTEGRATORS = "K", ("K/s", "K/(s*(1 + tau*s))")
_FORMULAS = (
    _STATIC, *_INTEGRATORS, LAG, "K/s^alpha", FRACTIONAL, SECOND_ORDER, "K1/(1 + tau1*s) + K2/(1 + tau2*s)",
    "(K + b1*s)/(1 + a1*s + a2*s^2)", "K/(1 + a1*s + a2*s^2 + a3*s^3)", "K/(1 + a1*s^alpha + a2*s^beta)",
    "K1/(1 + tau1*s) + K2/(1 + (tau2*s)^alpha)", "K1/(1 + tau1*s) + K2/(1 + tau2*s) + K3/(1 + tau3*s)",
    "(K + b1*s + b2*s^2)/(1 + a1*s + a2*s^2 + a3*s^3)", "K1/(1 + (tau1*s)^alpha) + K2/(1 + (tau2*s)^beta)",
)  # fmt: skip
_MAX_ORDER = 6

CIRCUITS = tuple(
    f"{inductor}R0-{network}"
    for network in (
        "C1", "CPE1", "p(R1,C1)", "p(R1,CPE1)", "p(R1,CPE1)-W1", "p(R1-W1,C1)", "p(R1,C1)-p(R2,C2)",
        "p(R1,CPE1)-CPE2", "p(R1,CPE1)-p(R2,CPE2)", "p(R1,CPE1)-p(R2,CPE2)-W1", "p(R1,CPE1)-p(R2,CPE2)-CPE3",
    )
    for inductor in ("", "L0-")
)  # fmt: skip


def _count_parameters(formula: str) -> int:
    return len(Transfer(formula).names)


@dataclass(frozen=True)
class InputStructure:
    """From one input: a curve, then a formula with optional terms, or the orders (na, nb, nk) of a `Discrete`."""

    dynamics: str | tuple[int, int, int] = LAG
    has_feedthrough: bool = False
    has_delay: bool = False
    has_integrator: bool = False
    curve: str = "none"

    @property
    def is_discrete(self) -> bool:
        return isinstance(self.dynamics, tuple)

    def build_model(self) -> Model:
        dynamics, curve = self.dynamics, read_curve(self.curve)
        block = Discrete(*dynamics) if isinstance(dynamics, tuple) else Transfer(self._add_terms(dynamics))
        return block if curve is None else Hammerstein(curve, block)

    def _add_terms(self, formula: str) -> str:
        text = f"{'D + ' if self.has_feedthrough else ''}{formula}{' + Ki/s' if self.has_integrator else ''}"
        if not self.has_delay:
            return text
        is_one_term = text == formula and text.partition("/")[0] == "K"
        return f"K*exp(-L*s){text[1:]}" if is_one_term else f"exp(-L*s)*({text})"

    def with_formula(self, formula: str) -> InputStructure:
        """Without the optional terms that `formula` has itself."""
        has_feedthrough = self.has_feedthrough and formula != _STATIC
        has_integrator = self.has_integrator and formula not in _INTEGRATORS
        return replace(self, dynamics=formula, has_feedthrough=has_feedthrough, has_integrator=has_integrator)

    def list_other_dynamics(self, max_added: int) -> list[InputStructure]:
        """Formulas with up to `max_added` more parameters, or neighbouring orders."""
        if isinstance(self.dynamics, str):
            count = _count_parameters(self.dynamics)
            formulas = (formula for formula in _FORMULAS if -3 <= _count_parameters(formula) - count <= max_added)
            return [self.with_formula(formula) for formula in formulas]
        steps = [(a, b, k) for a in (0, 1) for b, k in ((0, 0), (1, 0), (1, -1), (2, -1), (2, 0))]
        steps += [(-1, 0, 0), (0, -1, 0), (0, -1, 1), (-1, -1, 0), (0, 0, 1), (0, 0, -1)]
        na, nb, nk = self.dynamics
        orders = ((na + a, nb + b, nk + k) for a, b, k in steps)
        valid = ((a, b, k) for a, b, k in orders if 0 <= a <= _MAX_ORDER and 1 <= b <= _MAX_ORDER + 1 and k >= 0)
        return [replace(self, dynamics=dynamics) for dynamics in valid]

    def list_small_formulas(self) -> list[InputStructure]:
        bases = (replace(self, has_feedthrough=flag, has_integrator=False) for flag in (False, True))
        formulas = [formula for formula in _FORMULAS if _count_parameters(formula) <= 3]
        return [base.with_formula(formula) for base in bases for formula in formulas]

    def toggle_terms(self) -> Iterator[InputStructure]:
        if isinstance(self.dynamics, str):
            yield replace(self, has_feedthrough=not self.has_feedthrough).with_formula(self.dynamics)
            yield replace(self, has_delay=not self.has_delay)
            yield replace(self, has_integrator=not self.has_integrator).with_formula(self.dynamics)
            if self.has_delay and not self.has_feedthrough:  # each can compensate for the other
                yield replace(self, has_delay=False, has_feedthrough=True).with_formula(self.dynamics)


def list_other_sizes(curve: str) -> list[str]:
    """The same kind of curve or drift with other numbers of terms. Splines and piecewise lines also swap."""
    kind, _, argument = curve.partition(":")
    count = int(argument or 0)
    if kind in ("poly", "drift"):
        degrees = range(2, 7) if kind == "poly" else range(1, 4)
        return [f"{kind}:{degree}" for degree in (count - 1, count + 1) if degree in degrees]
    if kind not in ("spline", "pwl"):
        return []
    other_kind = "pwl" if kind == "spline" else "spline"
    return [*(f"{kind}:{n}" for n in (2, 3, 4, 5, 6, min(count * 3 // 2 + 1, 12))), f"{other_kind}:{count}"]


@dataclass(frozen=True)
class Structure:
    inputs: tuple[InputStructure, ...]
    output: str = "none"
    baseline: str = "constant"

    @property
    def is_discrete(self) -> bool:
        return self.inputs[0].is_discrete

    @property
    def has_input_curve(self) -> bool:
        return any(part.curve != "none" for part in self.inputs)

    def with_input(self, index: int, part: InputStructure) -> Structure:
        return replace(self, inputs=(*self.inputs[:index], part, *self.inputs[index + 1 :]))

    def get_curve(self, index: int | None) -> str:
        """Of the input at `index`, or for None of the output."""
        return self.output if index is None else self.inputs[index].curve

    def with_curve(self, index: int | None, curve: str) -> Structure:
        if index is None:
            return replace(self, output=curve)
        return self.with_input(index, replace(self.inputs[index], curve=curve))

    def build_model(self, input_names: Sequence[str], baseline: Baseline | None) -> Model:
        """The user's `baseline` replaces its own."""
        models, output = [part.build_model() for part in self.inputs], read_curve(self.output)
        baseline = baseline or read_baseline(self.baseline)
        if baseline or output or len(models) > 1:
            return System(dict(zip(input_names, models, strict=True)), output=output, baseline=baseline)
        return models[0]
