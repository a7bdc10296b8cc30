"""The name and the unit in a column's label."""

import re
from functools import lru_cache

_UNIT_SYMBOL = (
    r"(?:[kMGmuµμnpcd]?(?:s|A|V|W|Ah|A\.h|Wh|W\.h|J|K|F|H|N|Pa|m|g|l|L|S|Hz|Ohm|ohm|Ω|Ω|bar|rad|mol)|"
    r"(?i:(?:milli|micro|nano|[muµn])?sec(?:ond)?s?\.?|min(?:ute)?s?\.?|h|hrs?\.?|hours?|d|days?|volts?|amps?|"
    r"amperes?|watts?|[km]?ohms?|[kmg]?hz|hertz|kelvin|celsius|newtons?|deg ?[CF]?|degrees?|rpm|psi|ppm|db)|"
    r"[°º]\s?[CF]?|℃|C|%|1|-)"
)
_UNIT = re.compile(rf"{_UNIT_SYMBOL}(?:\^?-?\d|[²³])?(?:[/*·. ]{_UNIT_SYMBOL}(?:\^?-?\d|[²³])?)*")
_BRACKETED = re.compile(r"(.*?)\s*[(\[{（]\s*(?:in )?([^()\[\]{}]+?)\s*[)\]}）]")
_UNIT_AS_NAME = re.compile(r"m?(?i:amps|volts|watts)")
_MAX_UNIT_LENGTH, _MAX_LABEL_LENGTH = 24, 200


def parse_unit_cell(cell: str) -> str | None:
    """Return the unit in a cell of a units row, or None if the cell does not look like one."""
    if (bracketed := _BRACKETED.fullmatch(cell[:_MAX_LABEL_LENGTH])) and not bracketed[1]:
        return bracketed[2]
    return cell if len(cell) < _MAX_UNIT_LENGTH and _UNIT.fullmatch(cell) else None


@lru_cache(maxsize=4096)
def split_label(label: str) -> tuple[str, str]:
    """Return the name and the unit: 'Time (ms)', 'time/ms' and 'time_ms' all give 'ms', and 'Re(Z)' gives none."""
    if len(label) > _MAX_LABEL_LENGTH or "[:," in label:
        return label, ""
    if (bracketed := _BRACKETED.fullmatch(label)) and (name := bracketed[1]):
        if ": " in bracketed[2]:  # a remark, such as a serial number
            return split_label(name)
        # Parentheses directly after a short name usually hold an argument, as in Re(Z) or Z'(a).
        is_argument = label.endswith(")") and " (" not in label and (len(name) < 4 or len(bracketed[2]) < 2)
        if parse_unit_cell(bracketed[2]) or not is_argument:
            return name, bracketed[2]
    for separator in re.finditer(r"\s*/\s*|_|,? (?:in )?", label):
        unit = label[separator.end() :]
        is_channel_number = "/" not in separator[0] and unit[-1:].isdigit()
        if separator.start() and parse_unit_cell(unit) and unit not in ("1", "-") and not is_channel_number:
            return label[: separator.start()].rstrip(), unit
    return label, label if _UNIT_AS_NAME.fullmatch(label) else ""
