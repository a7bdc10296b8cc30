"""Creates or resumes the tracker for a file, and converts the file to the tracker's units."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from robustid.data.record import Record
from robustid.errors import InputError
from robustid.fit_type import Fit
from robustid.io.conversion import Converted, convert_units, get_units, resolve_record_units
from robustid.io.units import is_unit_stated
from robustid.models.model import Model
from robustid.online.feed import get_time_kind
from robustid.online.tracker import Tracker
from robustid.results.validation import check_step, get_input_names, is_different_step, match_inputs

type ModelFactory = Callable[[Sequence[str]], Model | None]


class TrackerSetup:
    """Decides the units and the input order of a stream: the checkpoint's, else the saved fit's, else the file's.

    Args:
        origin: A saved fit or model, or a function from the inputs' names to a model.
        first_record: The file, or the first rows of the pipe.
        resumed: The checkpoint's tracker, if there is one.
    """

    def __init__(self, origin: Fit | Model | ModelFactory, first_record: Record, resumed: Tracker | None) -> None:
        if isinstance(origin, Tracker):
            raise InputError("--from names a file that holds a tracker. Resume from it with --checkpoint.")
        self._first_record, self._resumed = first_record, resumed
        self._fit = origin if isinstance(origin, Fit) else None
        self._timing = self._fit.summaries[0].timing if self._fit else None
        if resumed is not None:
            first_record = first_record.with_inputs(get_input_names(resumed.engine.model, None))
        source = origin.model if isinstance(origin, Fit) else origin
        model = source if isinstance(source, Model) else source(first_record.input_names)
        assert model is not None
        self._input_names = get_input_names(model, self._timing)
        units = resolve_record_units({**model.units, **(resumed.engine.model.units if resumed else {})}, first_record)
        stated_units = {role: unit for role, unit in units.items() if is_unit_stated(unit)}
        self._model = model.with_units(get_units(first_record, self._input_names) | stated_units)

    def convert_record(self, record: Record) -> Converted[Record]:
        """Return `record` with the tracker's units and order of inputs."""
        converted = convert_units(record, self._model.units, self._input_names)
        if converted.warnings and self._resumed is not None:  # rows in a wrong unit would corrupt the checkpoint
            raise InputError(converted.warnings[0].replace("is used unconverted", "differs from the checkpoint's"))
        return converted._replace(data=converted.data.with_inputs(self._input_names))

    def create_tracker(self, fixed: Mapping[str, float], settings: Mapping[str, Any]) -> Tracker:
        """Return the resumed tracker, or else a new one. `settings` are `Tracker`'s, with `initial` in the file's unit.

        Raises:
            InputError: The file, the model or the settings do not suit the checkpoint or the saved fit.
        """
        if self._fit is not None and fixed:
            raise InputError("A saved fit has its own fixed values. Omit --fix.")
        record = self.convert_record(self._first_record).data
        match_inputs(record, self._input_names)  # checks the count of inputs
        check_step(self._model, record, self._timing)
        has_times = get_time_kind(record) != "none"
        dt = None if has_times and not self._model.plant.needs_uniform_steps else record.time_grid.step
        if settings["initial"] is not None:
            settings = {**settings, "initial": record.initial}
        tracker = Tracker(self._fit or self._model.with_params(**fixed), dt=dt, **settings)
        if self._resumed is not None:
            _check_resumable(self._resumed, tracker, has_times)
            tracker = self._resumed
        tracker.engine.model = tracker.engine.model.with_units(self._model.units)
        return tracker


def _check_resumable(resumed: Tracker, requested: Tracker, has_times: bool) -> None:
    if not requested.has_same_settings(resumed):
        raise InputError("The checkpoint holds no tracker of this model and these settings. Name another file.")
    if resumed.stream.sample_count and has_times != (resumed.stream.time is not None):
        stored = "no times" if has_times else "times"
        remedy = "Pass --dt in place of the time column" if has_times else "Name the time column with --time"
        raise InputError(
            f"The checkpoint's rows had {stored}, unlike this file's. {remedy}, or name another checkpoint."
        )
    old_step, new_step = resumed.stream.step, requested.stream.step
    if old_step and new_step and is_different_step(old_step, new_step):
        raise InputError(
            f"The checkpoint's sampling step is {old_step:g}, and this file's is {new_step:g}. Resample the file, or "
            "name another checkpoint."
        )
