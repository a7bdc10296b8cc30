"""Expansion of the `sources` of a batch into labeled files and records."""

import glob
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from robustid.data.record import Record
from robustid.data.spectrum import Spectrum
from robustid.errors import InputError
from robustid.outputs import output_kinds
from robustid.outputs.output_file import expand_user, is_same_file

Data = Record | Spectrum
type Source = str | os.PathLike[str] | Data


class LabeledSource(NamedTuple):
    label: str
    data: Path | Data
    """A path is absolute, because a worker may have another working directory."""


def expand_sources(
    sources: Source | Iterable[Source] | Mapping[str, Source], output_paths: Iterable[Path]
) -> list[LabeledSource]:
    """Expand patterns, and label each source. A pattern that matches nothing remains as a missing file.

    Args:
        sources: As for `batch`.
        output_paths: The batch's table and resume file. Once written, they can match its pattern (as with *.csv), even
            in the shell, and are then excluded.
    """
    kinds = (output_kinds.BATCH_TABLE, output_kinds.RESUME_FILE)
    excluded = [path for path in output_paths if any(kind.matches_file(path) for kind in kinds)]
    if isinstance(sources, Mapping):
        labeled = [_label_source(str(label), source) for label, source in sources.items()]
    else:
        is_single = isinstance(sources, str | os.PathLike | Record | Spectrum)
        expanded = _expand_patterns([sources] if is_single else list(sources), excluded)  # type: ignore[list-item, arg-type]
        labeled = [
            _label_source(str(number) if isinstance(source, Data) else os.fspath(source), source)
            for number, source in enumerate(expanded, 1)
        ]
    if not labeled:
        raise InputError("There is no source to fit. Check the paths and patterns.")
    return labeled


def _label_source(label: str, source: Source) -> LabeledSource:
    return LabeledSource(label, source if isinstance(source, Data) else expand_user(source).absolute())


def _expand_patterns(sources: list[Source], excluded: list[Path]) -> list[Source]:
    """Replace each pattern with its files in order of name, except those that another source already names."""
    for source in sources:
        if not isinstance(source, str | os.PathLike | Record | Spectrum):
            raise InputError(
                f"A source must be a path, a pattern, a Record or a Spectrum, not {type(source).__name__}."
            )
    seen = {expand_user(source).absolute() for source in sources if not isinstance(source, Data)}
    expanded: list[Source] = []
    for source in sources:
        if isinstance(source, Data):
            expanded.append(source)
            continue
        path = expand_user(source)
        pattern = str(path) if os.fspath(source).startswith("~") else os.fspath(source)
        matches = [] if os.path.lexists(path) else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
        names = [name for name in matches if Path(name).absolute() not in seen] if matches else [os.fspath(source)]
        seen.update(Path(name).absolute() for name in names)
        expanded += [name for name in names if not any(is_same_file(output_path, name) for output_path in excluded)]
    return expanded
