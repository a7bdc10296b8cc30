"""MATLAB and Python source that defines state-space matrices."""

from collections.abc import Sequence

from robustid.export.state_space import StateSpaceMatrices
from robustid.export.text import avoid_reserved_name, escape_comment
from robustid.numerics.arrays import Floats

# Octave's `iskeyword`, which includes MATLAB's.
_MATLAB_KEYWORDS = frozenset({
    "break", "case", "catch", "classdef", "continue", "do", "else", "elseif", "end", "end_try_catch",
    "end_unwind_protect", "endarguments", "endclassdef", "endenumeration", "endevents", "endfor", "endfunction",
    "endif", "endmethods", "endparfor", "endproperties", "endspmd", "endswitch", "endwhile", "for", "function",
    "global", "if", "otherwise", "parfor", "persistent", "return", "spmd", "switch", "try", "until", "unwind_protect",
    "unwind_protect_cleanup", "while",
})  # fmt: skip
_MATLAB_FUNCTIONS = ("ss", "zeros")  # that the script calls


def format_matlab_script(system: StateSpaceMatrices, delays: Sequence[float], name: str, notes: Sequence[str]) -> str:
    """`delays` has each input's `InputDelay`, or is empty. `notes` are the lines of the header comment."""
    name, name_notes = avoid_reserved_name(name, _MATLAB_KEYWORDS)
    lines = [f"% {escape_comment(note)}" for note in (*notes, *name_notes, "The offset and any baseline are left out.")]
    if name in _MATLAB_FUNCTIONS:  # the variable from an earlier run would shadow the function
        lines.append(f"clear {name};")
    for label, matrix in zip("ABCD", system[:4], strict=True):
        literal = "[\n  " + ";\n  ".join(_format_rows(matrix)) + "\n]" if matrix.size else f"zeros{matrix.shape}"
        lines.append(f"{label} = {literal};")
    step_argument = "" if system.dt is None else f", {system.dt!r}"
    delay_argument = f", 'InputDelay', [{'; '.join(map(repr, delays))}]" if any(delays) else ""
    return "\n".join([*lines, f"{name} = ss(A, B, C, D{step_argument}{delay_argument});", ""])


def format_python_module(system: StateSpaceMatrices, notes: Sequence[str]) -> str:
    """`notes` are the lines of the header comment."""
    usage = "Use control.ss(A, B, C, D, dt or 0), or scipy.signal.StateSpace. The offset and any baseline are left out."
    lines = [*(f"# {escape_comment(note)}" for note in (*notes, usage)), "import numpy as np", ""]
    for label, matrix in zip("ABCD", system[:4], strict=True):
        rows = "".join(f"    [{row}],\n" for row in _format_rows(matrix))
        lines.append(f"{label} = np.array([\n{rows}])" if matrix.size else f"{label} = np.zeros({matrix.shape})")
    return "\n".join([*lines, f"dt = {system.dt!r}", ""])


def _format_rows(matrix: Floats) -> list[str]:
    return [", ".join(map(repr, row)) for row in matrix.tolist()]
