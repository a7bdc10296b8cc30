"""Parser for unit text as instruments write it.

Pint's own parser does not suit column labels. It evaluates arithmetic, and it accepts any prefix on any of a thousand
symbols: "ma" is a milliyear, "cfm" a centifermi and "units" a micronit. Only the names resolved here reach it.
"""

import re
import unicodedata
from collections import defaultdict
from fractions import Fraction
from itertools import islice, product
from typing import NamedTuple

_MAX_TEXT_LENGTH, _MAX_INTERPRETATIONS = 100, 16

_PREFIX_EXPONENTS = {"f": -15, "p": -12, "n": -9, "u": -6, "m": -3, "c": -2, "d": -1, "h": 2, "k": 3, "M": 6, "G": 9}
_PREFIX_NAMES = {
    "pico": -12, "nano": -9, "micro": -6, "milli": -3, "centi": -2, "deci": -1, "hecto": 2, "kilo": 3, "mega": 6,
    "meg": 6, "giga": 9,
}  # fmt: skip

# Definition in Pint's names: (prefixes in practical use, spellings). A spelling in two rows is a homograph, which the
# dimension of the other unit resolves.
_DEFINITIONS = {
    "second": ("pnum", "s S sec second"), "minute": ("", "min mn minute"), "hour": ("", "h H hr hour"),
    "day": ("", "d day"), "hertz": ("umkMG", "Hz hertz cps"),
    "ampere": ("fpnumkM", "A amp ampere ampère"), "volt": ("numkM", "V volt"), "ohm": ("numkMG", "Ω ohm"),
    "siemens": ("pnumk", "S siemens mho"), "farad": ("fpnum", "F farad"), "henry": ("num", "H henry"),
    "coulomb": ("pnumk", "C coulomb"), "tesla": ("num", "T tesla"), "watt": ("numkMG", "W watt"),
    "joule": ("umkMG", "J joule"), "ampere*hour": ("umk", "Ah Ahr amphour"), "ampere*second": ("um", "As"),
    "watt*hour": ("umkMG", "Wh Whr watthour"), "volt*ampere": ("kM", "VA"),
    "kelvin": ("m", "K kelvin degK"), "degree_Celsius": ("", "degC C celsius centigrade"),
    "degree_Fahrenheit": ("", "degF F fahrenheit"), "degree_Rankine": ("", "degR rankine"),
    "meter": ("pnumcdk", "m meter metre"), "micron": ("", "micron"), "inch": ("", "in inch inches"),
    "foot": ("", "ft foot feet"), "liter": ("numcdh", "L l lt ltr liter litre"), "cubic_centimeter": ("", "cc ccm"),
    "gallon": ("", "gal gallon"), "gram": ("numk", "g gram"), "metric_ton": ("", "t tonne"), "pound": ("", "lb"),
    "standard_gravity": ("m", "g G"), "gauss": ("mk", "G gauss"), "mole": ("numk", "mol mole"), "molar": ("num", "M"),
    "newton": ("umkM", "N newton"), "newton*meter": ("mk", "Nm"), "force_pound": ("", "lbf lb"),
    "force_gram": ("k", "gf"), "pascal": ("umhkMG", "Pa pascal"), "bar": ("um", "bar"), "psi": ("k", "psi"),
    "torr": ("m", "torr"), "atmosphere": ("", "atm"), "meter_Hg": ("mc", "mHg"), "inch_Hg": ("", "inHg"),
    "meter_H2O": ("mc", "mH2O mWC"), "inch_H2O": ("", "inH2O inWC"), "horsepower": ("", "hp"),
    "liter/second": ("", "lps"), "liter/minute": ("m", "lpm"), "liter/hour": ("", "lph"),
    "gallon/minute": ("", "gpm"), "gallon/hour": ("", "gph"), "cubic_foot/minute": ("", "cfm"),
    "atmosphere*liter/minute": ("", "slpm slm"), "atmosphere*cubic_centimeter/minute": ("", "sccm"),
    "kilometer/hour": ("", "kph kmh"), "mile/hour": ("", "mph"),
    "radian": ("umk", "rad radian"), "degree": ("m", "° deg degree"), "turn": ("", "rev revolution turn r U"),
    "turn/minute": ("k", "rpm"), "turn/second": ("", "rps"),
    "percent": ("", "% pct percent"), "permille": ("", "‰"), "ppm": ("", "ppm"), "count": ("k", "count cnt cts"),
}  # fmt: skip
# All-capital headers write these for milli, so the SI meaning cannot be trusted.
_AMBIGUOUS_SYMBOLS = ("MA", "MV")
# Suffixes of a symbol, as in "Vdc" and "barg". A non-empty qualifier must appear in both units of a conversion.
_PRESSURE_QUALIFIERS = {"a": "", "abs": "", "g": "gauge", "gauge": "gauge"}
_ELECTRICAL_QUALIFIERS = {"dc": "", "ac": "rms", "rms": "rms", "pp": "peak-to-peak"}
_QUALIFIERS = {
    **dict.fromkeys(("pascal", "bar", "psi"), _PRESSURE_QUALIFIERS),
    **dict.fromkeys(("volt", "ampere"), _ELECTRICAL_QUALIFIERS),
    "percent": {"rh": ""},
}

_TOKEN = re.compile(
    r"(?:(?P<symbol>[^\W\d_]*H2O|[°%‰]?[^\W\d_]+|[°%‰])|(?P<number>\d+(?:\.\d+)?(?:[eE][-+]?\d\d?)?)|(?P<close>\)))"
    r"(?:\s*\^\s*(?P<power>[-+]?\d\d?(?:\.\d{1,4})?)|(?P<suffix>-?\d))?(?!\d)"
    r"|(?P<operator>[/(])|[\s*·⋅×._-]"
)


class Unit(NamedTuple):
    """`multiplier` times a product of powers, each a sorted tuple of (name, exponent)."""

    multiplier: Fraction = Fraction(1)
    known: tuple[tuple[str, float], ...] = ()
    """By Pint's name."""
    unknown: tuple[tuple[str, float], ...] = ()
    """Qualifiers and unrecognised symbols, by `fold_spelling`."""

    def multiply_by_power(self, other: Unit, exponent: float = 1) -> Unit:
        """Return `self * other**exponent`."""
        return Unit(
            self.multiplier * Fraction(other.multiplier ** Fraction(exponent)),
            _add_exponents(self.known, other.known, exponent),
            _add_exponents(self.unknown, other.unknown, exponent),
        )


def _add_exponents(
    left: tuple[tuple[str, float], ...], right: tuple[tuple[str, float], ...], weight: float
) -> tuple[tuple[str, float], ...]:
    exponents = dict(left)
    for name, exponent in right:
        exponents[name] = exponents.get(name, 0) + weight * exponent
    return tuple(sorted((name, exponent) for name, exponent in exponents.items() if exponent))


def _build_symbol_tables() -> tuple[dict[str, set[Unit]], dict[str, set[Unit]]]:
    """Return the units of each prefixed spelling: by its exact case, and by its lower case."""
    exact, caseless = defaultdict[str, set[Unit]](set), defaultdict[str, set[Unit]](set)
    for definition, (prefixes, spellings) in _DEFINITIONS.items():
        numerator, _, denominator = definition.partition("/")
        powers = [(name, 1.0) for name in numerator.split("*")] + ([(denominator, -1.0)] if denominator else [])
        words = [word.capitalize() for word in spellings.split() if len(word) > 2 and word.islower()]
        for spelling in (*spellings.split(), *words):
            exponents = {"": 0} | {prefix: _PREFIX_EXPONENTS[prefix] for prefix in prefixes}
            if prefixes and len(spelling) > 2:
                exponents |= _PREFIX_NAMES
            has_plural = len(spelling) > 2 or spelling in ("hr", "lb")
            for (prefix, exponent), plural in product(exponents.items(), ("", "s") if has_plural else ("",)):
                unit = Unit(Fraction(10) ** exponent, tuple(sorted(powers)))
                exact[prefix + spelling + plural].add(unit)
                caseless[(prefix + spelling + plural).lower()].add(unit)
    return dict(exact), dict(caseless)


_EXACT_SYMBOLS, _CASELESS_SYMBOLS = _build_symbol_tables()


def fold_spelling(text: str) -> str:
    """Return `text` without case, spacing or plurals. A leading m or M keeps its case: it may be milli or mega."""
    words = re.findall(r"[^\W\d_]+|\d+(?:\.\d+)?|-(?=\d)|[^\s._-]", unicodedata.normalize("NFKC", text))
    words = [(word[0] if word[0] == "M" else word[0].lower()) + word[1:].lower() for word in words]
    return " ".join(word.removesuffix("s") if len(word) > 3 else word for word in words)


def is_unrecognized_word(text: str) -> bool:
    """Return whether `text` is one word with no known reading: a tag such as "EIS", or a foreign spelling."""
    word = _normalize_text(text[:_MAX_TEXT_LENGTH]).strip("(). ")
    return word.isalnum() and word.lower() not in _CASELESS_SYMBOLS and not any(u.known for u in parse_unit(word))


def parse_unit(text: str) -> list[Unit]:
    """Return each interpretation of `text`: several for a homograph such as "C" (coulomb or degree Celsius).

    Text that is not a product of powers is one unknown symbol.
    """
    factors = _parse_factors(_normalize_text(text)) if len(text) <= _MAX_TEXT_LENGTH else None
    if not factors:
        return [Unit(unknown=((fold_spelling(text), 1),))]
    interpretations = []
    for choice in islice(product(*(candidates for candidates, _ in factors)), _MAX_INTERPRETATIONS):
        unit = Unit()
        for factor, (_, exponent) in zip(choice, factors, strict=True):
            unit = unit.multiply_by_power(factor, exponent)
        interpretations.append(unit)
    return interpretations


def _normalize_text(text: str) -> str:
    text = unicodedata.normalize("NFKC", re.sub("Â?[º˚°]", "°", text).replace("Âµ", "u")).strip()
    text = text.translate(str.maketrans("μ−[]{}", "u-()()")).replace("**", "^")
    text = re.sub(r"\^\(([-+\d.]+)\)", r"^\1", text)
    text = re.sub(r"(?i)(?:°|\bo(?=[CF]\b)|\bdeg(?:rees?)?\.?|\bgrad)[ _]?([CFKR])(?:elsius|ahrenheit|elvin)?\b",
                  lambda match: "deg" + match[1].upper(), text)  # fmt: skip
    text = re.sub(r"(?i)(Ω|ohms?)(?=[cm]?m(?![^\W\d]))", r"\1 ", text)  # "Ωcm2"
    text = re.sub(r"(?i)(?<=\w) ?\((a|g|abs)\)$| (abs|gauge|dc|ac|rms|rh)$", r"\1\2", text)  # "bar (g)", "V DC"
    text = re.sub(r"\b([mc]?m|in) (?=Hg|H2O|WC)", r"\1", text)
    return re.sub(r"(?i) per ", "/", text)


def _parse_factors(text: str) -> list[tuple[list[Unit], float]] | None:
    """Return the candidate units and the exponent of each factor, or None on a syntax error.

    A slash applies to the rest of its parentheses, as in "W/m.K".
    """
    factors: list[tuple[list[Unit], float]] = []
    groups: list[tuple[int, int]] = []  # of each open parenthesis: the index of its first factor, the outer sign
    sign, position = 1, 0
    while position < len(text):
        if (token := _TOKEN.match(text, position)) is None:
            return None
        position, exponent = token.end(), float(token["power"] or token["suffix"] or 1)
        if token["symbol"]:
            factors.append((_resolve_symbol(token["symbol"]), sign * exponent))
        elif token["number"]:
            if not (number := Fraction(token["number"])):
                return None
            factors.append(([Unit(number)], sign * exponent))
        elif token["close"]:
            if not groups:
                return None
            start, sign = groups.pop()
            factors[start:] = [(units, inner * sign * exponent) for units, inner in factors[start:]]
        elif token["operator"] == "(":
            groups.append((len(factors), sign))
            sign = 1
        elif token["operator"] == "/":
            sign = -1
    # Bounded exponents keep the exact arithmetic on multipliers fast.
    return None if groups or any(abs(exponent) > 30 for _, exponent in factors) else factors


def _resolve_symbol(symbol: str) -> list[Unit]:
    if units := _look_up_symbol(symbol):
        return units
    for length in range(1, len(symbol)):
        for unit in _look_up_symbol(symbol[:length]):
            if (qualifier := _QUALIFIERS.get(unit.known[0][0], {}).get(symbol[length:].lower())) is not None:
                return [unit._replace(unknown=((qualifier, 1),) if qualifier else ())]
    return [Unit(unknown=((fold_spelling(symbol), 1),))]


def _look_up_symbol(symbol: str) -> list[Unit]:
    """Return no unit if `symbol` is unrecognised, or if its case leaves milli and mega undecided, as in "mhz"."""
    if symbol in _AMBIGUOUS_SYMBOLS:
        return []
    units = _EXACT_SYMBOLS.get(symbol) or _CASELESS_SYMBOLS.get(symbol.lower(), set())
    if symbol.upper() in _AMBIGUOUS_SYMBOLS:
        units = {unit for unit in units if unit.multiplier < 1}
    return sorted(units) if len({unit.known for unit in units}) == len(units) else []
