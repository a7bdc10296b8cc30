"""Equivalent circuits, in the notation and conventions of impedance.py."""

import re
from dataclasses import replace
from typing import NamedTuple

from robustid.errors import InputError, build_name_error
from robustid.models.linear.guesses import MIN_ORDER
from robustid.models.linear.transfer import Transfer
from robustid.models.parameter import Parameter
from robustid.models.parametrized import Parametrized
from robustid.models.symbolic.formula import read_formula

MAX_CIRCUIT_LENGTH = 1000
MAX_CIRCUIT_DEPTH = 12

# An element with several parameters calls them NAME_0, NAME_1, …
_IMPEDANCES = {
    "R": "{}",
    "C": "1/({}*s)",
    "L": "{}*s",
    "CPE": "1/({0}_0*s^{0}_1)",
    "W": "{}*sqrt(2/s)",
    "Wo": "{0}_0*coth(sqrt({0}_1*s))/sqrt({0}_1*s)",
    "Ws": "{0}_0*tanh(sqrt({0}_1*s))/sqrt({0}_1*s)",
    "Zarc": "{0}_0/(1 + ({0}_1*s)^{0}_2)",
    "ZARC": "{0}_0/(1 + ({0}_1*s)^{0}_2)",
    # impedance.py's docstring has L*s^alpha, but its code raises L to the power too.
    "La": "({0}_0*s)^{0}_1",
    "K": "{0}_0/(1 + {0}_1*s)",
    "G": "{0}_0/sqrt(1 + {0}_1*s)",
    "Gs": "{0}_0/sqrt(1 + {0}_1*s)*coth({0}_2*sqrt(1 + {0}_1*s))",
    "TLMQ": "{0}_0*coth(sqrt({0}_0*{0}_1*s^{0}_2))/sqrt({0}_0*{0}_1*s^{0}_2)",
    # 1/cosh(x) is written exp(-x)*(1 + tanh(x)), which cannot overflow.
    "T": "({0}_0 + {0}_1*exp(-β)*(1 + tanh(β)))*coth(β)/β".replace("β", "sqrt({0}_2 + {0}_3*s)"),
}
_INDUCTIVE_KINDS = ("L", "La")
# Letters may follow only an underscore, so that a missing "-", as in R1C1, is an error.
_ELEMENT_NAME = re.compile(r"([A-Za-z]+)[0-9]*(?:_[A-Za-z0-9_]*)?")


class Circuit(Transfer):
    """The impedance of an equivalent circuit with positive elements.

    >>> Circuit("R0-p(R1,CPE1)-W1")

    Args:
        circuit: Elements joined in series by `-` and in parallel by `p(a,b,…)`. Each element is a kind (R, C, L, CPE,
            W, Wo, Ws, Zarc, La, K, G, Gs, TLMQ or T) and a unique suffix. An element with several parameters names
            them NAME_0, NAME_1, …

    Raises:
        InputError: If `circuit` cannot be parsed, or exceeds 1,000 characters or 12 levels of nesting.
    """

    def __init__(self, circuit: str) -> None:
        if not isinstance(circuit, str):
            raise InputError(f"A circuit is text, such as 'R0-p(R1,CPE1)', not {circuit!r}.")
        if len(circuit) > MAX_CIRCUIT_LENGTH:
            raise InputError(f"The circuit has {len(circuit)} characters; the limit is {MAX_CIRCUIT_LENGTH}.")
        self._text = circuit.strip()
        try:
            impedance, self._unbounded_elements = _Parser(circuit).parse_circuit()
            self._formula = read_formula(impedance, inductive=True)
        except InputError as error:
            raise InputError(f"Cannot read the circuit {circuit!r}. {error}") from None
        Parametrized.__init__(self, self._formula.names)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(
            replace(parameter, lower=0.0)
            if parameter.transform == "log"
            else replace(parameter, lower=MIN_ORDER, upper=1.0)
            for parameter in super().parameters
        )

    def check_time_response(self) -> None:
        if self._unbounded_elements:
            names = self._unbounded_elements
            raise InputError(
                f"The circuit {self._text!r} has no response in time: through {', '.join(names)} its impedance grows "
                "without limit with frequency, so the voltage is infinite at a step of the current. Use it on a "
                f"spectrum only, add a parallel resistor, as in p(R9,{names[0]}), or use a plain series inductor L."
            )

    def __str__(self) -> str:
        return self._text


class _Network(NamedTuple):
    impedance: str
    unbounded_elements: tuple[str, ...]
    """The elements that make the impedance grow without limit with s. Empty if it is bounded."""


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = [*re.findall(r"[A-Za-z0-9_]+|\S", text), ""][::-1]
        self._elements: set[str] = set()

    def parse_circuit(self) -> _Network:
        parts = self._parse_series(0)
        self._expect_token("", "'-' or the end")
        # A plain series inductor has no effect between samples, and `Formula.inductances` leaves it out.
        unbounded = (name for part in parts for name in part.unbounded_elements if part.impedance != f"{name}*s")
        return _Network(_join_in_series(parts).impedance, tuple(unbounded))

    def _parse_series(self, depth: int) -> list[_Network]:
        parts = [self._parse_part(depth)]
        while self._accept_token("-"):
            parts.append(self._parse_part(depth))
        return parts

    def _parse_part(self, depth: int) -> _Network:
        if not self._accept_token("p"):
            return self._parse_element()
        if depth == MAX_CIRCUIT_DEPTH:
            raise InputError(f"It is nested more than {MAX_CIRCUIT_DEPTH} deep.")
        self._expect_token("(", "'(' after p")
        branches = [_join_in_series(self._parse_series(depth + 1))]
        while self._accept_token(","):
            branches.append(_join_in_series(self._parse_series(depth + 1)))
        self._expect_token(")", "'-', ',' or ')'")
        if len(branches) < 2:
            raise InputError("p(…) needs at least two branches, with commas between them.")
        admittance = " + ".join(f"1/({branch.impedance})" for branch in branches)
        is_bounded = any(not branch.unbounded_elements for branch in branches)
        return _Network(f"1/({admittance})", () if is_bounded else _join_in_series(branches).unbounded_elements)

    def _parse_element(self) -> _Network:
        name = self._tokens[-1]
        match = _ELEMENT_NAME.fullmatch(name)
        if match is None:
            raise self._build_syntax_error("an element such as R0")
        if (kind := match[1]) not in _IMPEDANCES:
            raise build_name_error("element", kind, _IMPEDANCES)
        if name in self._elements:
            raise InputError(f"{name} appears twice. Give each element a number of its own.")
        self._elements.add(self._tokens.pop())
        return _Network(_IMPEDANCES[kind].format(name), (name,) if kind in _INDUCTIVE_KINDS else ())

    def _accept_token(self, token: str) -> bool:
        is_match = self._tokens[-1] == token
        if is_match:
            self._tokens.pop()
        return is_match

    def _expect_token(self, token: str, description: str) -> None:
        if not self._accept_token(token):
            raise self._build_syntax_error(description)

    def _build_syntax_error(self, expected: str) -> InputError:
        return InputError(
            f"It needs {expected} where it has {repr(self._tokens[-1]) if self._tokens[-1] else 'its end'}."
        )


def _join_in_series(parts: list[_Network]) -> _Network:
    unbounded = (name for part in parts for name in part.unbounded_elements)
    return _Network(" + ".join(part.impedance for part in parts), tuple(unbounded))
