"""The paths that `robustid fit` writes: one for each of --save and --report, and for each output column."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from robustid.errors import InputError
from robustid.outputs import output_kinds
from robustid.outputs.output_file import OutputFile


@dataclass(frozen=True)
class FitOutputs:
    """The values of --save, --report and --force, and the input files that must not be overwritten."""

    save: Path | None
    report: Path | None
    inputs: Sequence[Path | None]
    force: bool

    def plan_paths(self, output_names: Sequence[str]) -> dict[str, tuple[Path | None, Path | None]]:
        """Return the checked --save and --report paths for each output name. A single output has the name ""."""
        paths = {}
        for name, label in _assign_labels(output_names).items():
            paths[name] = (
                self._check_path(self.save, label, output_kinds.SAVED_MODEL),
                self._check_path(self.report, label, output_kinds.REPORT),
            )
            if label != _sanitize_name(name) and (written := [str(path) for path in paths[name] if path]):
                print(f"Output {name!r} is written to {' and '.join(written)}.", file=sys.stderr)
        resolved = [_fold_case(str(path.resolve())) for pair in paths.values() for path in pair if path]
        if len(set(resolved)) < len(resolved):
            raise InputError("--save and --report name the same file. Choose two different paths.")
        return paths

    def _check_path(self, path: Path | None, label: str, kind: output_kinds.OutputKind) -> Path | None:
        if path is None:
            return None
        if label and path.name:
            path = path.with_stem(f"{path.stem}-{label}")
        return OutputFile(path, kind, inputs=self.inputs, force=self.force).path


def _assign_labels(names: Sequence[str]) -> dict[str, str]:
    """Return a distinct file name component for each name. Names that would collide are all numbered."""
    labels = {name: _sanitize_name(name) for name in names}
    label_counts = Counter(map(_fold_case, labels.values()))
    used = set(label_counts)
    for name in sorted(names):  # the order of the options must not change which file holds which output
        if label_counts[_fold_case(labels[name])] > 1:
            candidates = (f"{labels[name]}-{number}" for number in count(1))
            labels[name] = next(label for label in candidates if _fold_case(label) not in used)
            used.add(_fold_case(labels[name]))
    return labels


def _sanitize_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)


def _fold_case(text: str) -> str:
    """Return the form in which the default file systems of macOS and Windows compare names."""
    return unicodedata.normalize("NFD", text).casefold()
