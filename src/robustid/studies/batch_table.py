"""The table of a batch, and the file that holds it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robustid.errors import InputError
from robustid.outputs import output_kinds
from robustid.outputs.output_file import AnyPath, OutputFile
from robustid.outputs.tables import escape_cell, format_csv
from robustid.studies.resume import Rows

if TYPE_CHECKING:
    import pandas as pd

LEADING_COLUMNS, TRAILING_COLUMNS = ("file", "group", "output", "model"), ("converged", "findings", "error")


def build_table(rows: Rows) -> pd.DataFrame:
    """Return the rows with the labels first, then the parameters and scores, and the status columns last."""
    import pandas as pd

    defaults = {"findings": "", "error": ""}
    table = pd.DataFrame([{name: _escape_surrogates(cell) for name, cell in (defaults | row).items()} for row in rows])
    leading = [name for name in LEADING_COLUMNS if name in table]
    middle = table.columns.difference([*leading, *TRAILING_COLUMNS], sort=False)
    return table.reindex(columns=[*leading, *middle, *TRAILING_COLUMNS])


def _escape_surrogates(cell: Any) -> Any:
    """Escape the surrogates of a file name whose bytes are not valid UTF-8."""
    return cell.encode(errors="backslashreplace").decode() if isinstance(cell, str) else cell


class TableFile:
    """An `OutputFile` that also keeps an earlier table's results from being replaced after a typing mistake."""

    def __init__(self, path: Path, *, inputs: Iterable[AnyPath], force: bool) -> None:
        self._output = OutputFile(path, output_kinds.BATCH_TABLE, inputs=inputs, force=force)
        self._force = force

    def check_missing_sources(self, labels: Sequence[str]) -> None:
        """Refuse sources that match no file, unless the earlier table already has them as errors."""
        if labels and (failed_labels := self._read_failed_labels()) is not None:
            for label in labels:
                if escape_cell(_escape_surrogates(label)) not in failed_labels:
                    raise self._build_refusal(f"No file matches {label!r}.")

    def write_table(self, table: pd.DataFrame) -> None:
        if (table.error != "").all() and self._read_failed_labels() is not None:
            first_error = table.error.iloc[0].rstrip(".")
            raise self._build_refusal(f"Every row has an error. The first, in {table.file.iloc[0]}: {first_error}.")
        self._output.write(format_csv(table).encode())

    def _read_failed_labels(self) -> set[str] | None:
        """Return the files with an error in the earlier table, or None if it has no result to protect."""
        import pandas as pd

        if self._force or not self._output.has_previous_result():
            return None
        try:
            table = pd.read_csv(
                self._output.path, usecols=["file", "error"], dtype=str, keep_default_na=False, compression=None
            )
        except OSError, ValueError:  # a table that the user has edited may not parse, but is still protected
            return set()
        has_error = table.error != ""
        return None if has_error.all() else set(table.file[has_error])

    def _build_refusal(self, cause: str) -> InputError:
        return InputError(
            f"{cause} The results in {str(self._output.path)!r} are kept. Correct the command, or replace them with "
            "--force (force=True in Python)."
        )
