"""Splitting a grid into tables.

The most frequent kind of row sets a pattern. The rows that resemble it are cut into sections wherever a new header
lies between them, and sections with one header form a table. The rows that remain are searched in the same way.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, pairwise

import numpy as np

from robustid.data.origin import format_count
from robustid.errors import InputError
from robustid.io.limits import MAX_TABLES
from robustid.io.tables.cells import Kind
from robustid.io.tables.grid import Grid, RowSelection, compact_indices
from robustid.io.tables.headers import MAX_HEADER_DISTANCE, Header, find_header
from robustid.io.tables.row_pattern import Likeness, RowPattern, count_values, find_first_filled, measure_width
from robustid.io.tables.table import Column, Table
from robustid.numerics.arrays import Flags, Floats, Indices, Numbers

MIN_TABLE_ROWS = 3
"""Fewer like rows are a table only if the file has no other."""

_MAX_PATTERNS = 50
_MAX_SETTING_ROWS = 300
_TREND_ROWS, _TREND_COLUMNS = 20, 4
_MAX_STEP_RATIO, _MAX_PAUSE_STEPS = 100, 1e6


@dataclass
class _Section:
    pattern: RowPattern
    header: Header | None
    rows: Indices
    ambiguous_rows: list[int] = field(default_factory=list)
    """Rows among the samples that could be a remark or the header of another table."""


def find_tables(grid: Grid, source_name: str) -> list[Table]:
    """Return the grid's tables. The first is the main one: it holds the most values."""
    segmenter = _Segmenter(grid, source_name)
    sections = segmenter.find_sections()
    sections.sort(key=lambda section: -len(section.rows) * len(section.pattern.value_indices))
    sections[1:] = [section for section in sections[1:] if len(section.rows) >= MIN_TABLE_ROWS]
    return [segmenter.build_table(section, sections) for section in sections]


def _find_indices(flags: Flags) -> Indices:
    """Like `np.flatnonzero`, but several times as fast for one long run."""
    first, count = int(flags.argmax()), int(np.count_nonzero(flags))
    return (
        np.arange(first, first + count, dtype=np.int32) if flags[first : first + count].all() else np.flatnonzero(flags)
    )


def _measure_trend(values: Floats) -> float:
    """Return the median step of values that nearly always move one way, as a time or an index does, and otherwise 0."""
    steps = np.diff(values)
    return float(np.median(steps)) if steps.size and abs(np.sign(steps).mean()) > 0.7 else 0.0


class _Segmenter:
    def __init__(self, grid: Grid, source_name: str) -> None:
        self.grid, self.source_name, self.header_count = grid, source_name, 0
        self.is_blank_signature = np.array([not measure_width(signature) for signature in grid.signatures])
        self.blank_rows = np.flatnonzero(grid.spread_over_rows(self.is_blank_signature))
        self.is_claimed = np.zeros(grid.row_count, bool)

    def find_sections(self) -> list[_Section]:
        signatures, sections = self.grid.signatures, list[_Section]()
        value_counts = np.array([count_values(signature) for signature in signatures])
        row_counts = self.grid.signature_counts
        for _ in range(_MAX_PATTERNS):
            weights = row_counts * value_counts * (row_counts >= (2 if sections else 1))
            if not weights.any():
                break
            pattern = RowPattern(signatures[weights.argmax()])
            likenesses = np.zeros(len(signatures), np.uint8)
            for index in np.flatnonzero(row_counts):
                likenesses[index] = pattern.compare_row(signatures[index])
            row_likenesses = self.grid.spread_over_rows(likenesses)
            row_likenesses[self.is_claimed] = Likeness.UNLIKE
            sections += self._claim_sections(pattern, row_likenesses)
            row_counts = self.grid.count_by_signature(np.flatnonzero(~self.is_claimed))
        return sections

    def _claim_sections(self, pattern: RowPattern, likenesses: Numbers) -> list[_Section]:
        samples = _find_indices(likenesses == Likeness.SAMPLE.value)
        conditional_rows = np.flatnonzero(likenesses > Likeness.SAMPLE.value)
        pattern_index = self.grid.signatures.index(pattern.signature)
        sections = []
        for section in self._split_at_headers(pattern, samples, set(conditional_rows.tolist())):
            # A section of rows that are only similar is left for a later pattern.
            if (self.grid.signature_indices[compact_indices(section.rows)] == pattern_index).any():
                if conditional_rows.size:
                    section.rows = self._add_conditional_rows(section, conditional_rows, likenesses[conditional_rows])
                self.is_claimed[compact_indices(section.rows)] = True
                self.is_claimed[section.header.row_indices if section.header else []] = True
                sections.append(section)
        return sections

    def _split_at_headers(self, pattern: RowPattern, samples: Indices, conditional: set[int]) -> Iterator[_Section]:
        """Yield the sections in the file's order. A repeated header, or a remark, does not end one."""
        start, section = 0, _Section(pattern, self._find_header_above(samples[0], -1, pattern, conditional), samples)
        for position, next_position in pairwise([*self._find_gaps(pattern, samples), len(samples)]):
            row, previous_row = samples[position], samples[position - 1]
            candidate_header = self._find_header_above(row, previous_row, pattern, conditional)
            signature = self.grid.get_signature(row)
            if candidate_header is None and len(signature) != len(pattern.signature) and count_values(signature):
                candidate_header = self._find_header_above(row, previous_row, RowPattern(signature), conditional)
            if candidate_header is None:
                continue
            if section.header is not None and candidate_header[:2] == section.header[:2]:
                self.is_claimed[candidate_header.row_indices] = True
                continue
            is_remark = self._is_remark(
                candidate_header, section, samples[start:position], samples[position:next_position]
            )
            if is_remark is None and candidate_header.row_indices[-1] + 1 == samples[position]:
                section.ambiguous_rows.append(candidate_header.row_indices[0])
            elif is_remark is False:
                self._count_header()
                yield replace(section, rows=samples[start:position])
                start, section = position, _Section(pattern, candidate_header, samples)
        yield replace(section, rows=samples[start:])

    def _count_header(self) -> None:
        self.header_count += 1
        if self.header_count >= MAX_TABLES:
            raise InputError(f"{self.source_name} holds more than the limit of {MAX_TABLES:,} tables. Split it.")

    def _find_gaps(self, pattern: RowPattern, samples: Indices) -> Indices:
        """Return the positions in `samples` that follow a row with text, and no value in the first value column."""
        if samples[-1] - samples[0] + 1 == len(samples):
            return np.zeros(0, int)
        key_index = pattern.value_indices[0]
        could_be_header = np.array(
            [
                Kind.TEXT in signature and not count_values(signature[key_index : key_index + 1])
                for signature in self.grid.signatures
            ]
        )
        is_candidate = self.grid.spread_over_rows(could_be_header)
        is_candidate[samples] = False
        positions = np.unique(np.searchsorted(samples, np.flatnonzero(is_candidate)))
        return positions[(positions > 0) & (positions < len(samples))]

    def _find_header_above(self, row: int, limit: int, pattern: RowPattern, conditional: set[int]) -> Header | None:
        rows = (
            above
            for above in range(row - 1, limit, -1)
            if above not in conditional and not self.is_blank_signature[self.grid.signature_indices[above]]
        )
        candidates = []
        for above in islice(rows, MAX_HEADER_DISTANCE):
            if not self.is_claimed[above]:
                candidates.append(above)
            elif find_first_filled(self.grid.get_signature(above)) >= pattern.first_index:
                break  # another table, rather than a summary row that these samples are nested under
        return find_header(self.grid, candidates, pattern)

    def _is_remark(self, candidate_header: Header, section: _Section, earlier: Indices, later: Indices) -> bool | None:
        """Return whether `candidate_header` is only a remark between samples, or None if that is undecidable."""
        grid, header, pattern = self.grid, section.header, section.pattern
        if set(header.labels) & set(candidate_header.labels) - {""} if header else len(earlier) < MIN_TABLE_ROWS:
            return False
        if count_values(grid.get_signature(candidate_header.row_indices[0])):
            return True  # a summary
        earlier, later = earlier[-_TREND_ROWS:], later[:_TREND_ROWS]
        old_shapes, new_shapes = (
            {(len(signature), find_first_filled(signature)) for signature in map(grid.get_signature, rows)}
            for rows in (earlier, later)
        )
        if old_shapes.isdisjoint(new_shapes) and len(later) >= MIN_TABLE_ROWS:
            return False
        if not candidate_header.get_label(pattern.first_index) and len(later) >= MIN_TABLE_ROWS and header:
            return False  # a remark begins in the first column
        if Kind.TIME in pattern.signature:
            return True
        before, after = RowSelection(grid, earlier), RowSelection(grid, later)
        for index in pattern.value_indices[:_TREND_COLUMNS]:
            old, new = (rows.extract_column(index).numbers for rows in (before, after))
            old, new = old[np.isfinite(old)], new[np.isfinite(new)]
            steps = [step for values in (old, new) if (step := _measure_trend(values))]
            if steps and old.size and new.size:
                is_same_pace = 1 / _MAX_STEP_RATIO < steps[0] / steps[-1] < _MAX_STEP_RATIO
                return is_same_pace and bool(0 <= (new[0] - old[-1]) / steps[0] < _MAX_PAUSE_STEPS)
        return None if header else False

    def _add_conditional_rows(self, section: _Section, rows: Indices, likenesses: Numbers) -> Indices:
        """Return the section's rows, with the truncated and the outdented ones that are samples too."""
        grid, header = self.grid, section.header
        signature_indices = grid.signature_indices[rows]
        is_admissible = np.zeros(len(grid.signatures), bool)
        for index in np.unique(signature_indices):
            first_index = find_first_filled(signature := grid.signatures[index])
            # A value in a column that the header does not name marks a summary row.
            is_admissible[index] = signature[first_index] < Kind.NUMBER or not header or header.get_label(first_index)
        is_inside = (rows > section.rows[0]) & (rows < section.rows[-1])
        is_kept = np.where(likenesses == Likeness.TRUNCATED, is_inside, is_admissible[signature_indices])
        merged = np.union1d(section.rows, rows[is_kept & ~self.is_claimed[rows]])
        run_indices = np.cumsum(np.diff(merged, prepend=merged[0]) > 1)
        return merged[np.isin(run_indices, run_indices[np.searchsorted(merged, section.rows)])]

    def build_table(self, section: _Section, sections: Sequence[_Section]) -> Table:
        grid, rows, header, pattern = self.grid, section.rows, section.header, section.pattern
        is_used = grid.count_by_signature(rows) > 0
        used_signatures = [grid.signatures[index] for index in np.flatnonzero(is_used)]
        labelled_width = max((k + 1 for k, label in enumerate(header.labels) if label), default=0) if header else 0
        width = max(labelled_width, *map(measure_width, used_signatures))
        # Where spaces separate the cells, a short row does not show which of them is absent.
        min_width = pattern.value_indices[-1] + 1 if grid.get_line else 0
        selection, row_numbers = RowSelection(grid, rows), rows + 1
        columns = [
            Column(
                index + 1,
                (header and header.get_label(index)) or str(index + 1),
                header.get_unit(index) if header else "",
                row_numbers,
                partial(selection.extract_column, index, min_width),
            )
            for index in range(width)
        ]
        skipped_rows = self._find_skipped_rows(section)
        return Table(
            self.source_name,
            columns,
            title=f"rows {rows[0] + 1} to {rows[-1] + 1}",
            notes=tuple(self._generate_notes(section, sections, skipped_rows)),
            list_settings=partial(self._list_settings, section, skipped_rows),
            has_header=header is not None,
            defect=self._describe_excess_values(section, is_used),
            ambiguous_row=self._describe_ambiguous_row(section, skipped_rows),
        )

    def _find_skipped_rows(self, section: _Section) -> Indices:
        """Return the rows that are neither blank nor in this section or its header."""
        is_skipped = np.ones(self.grid.row_count, bool)
        for rows in (
            compact_indices(section.rows),
            self.blank_rows,
            section.header.row_indices if section.header else [],
        ):
            is_skipped[rows] = False
        return np.flatnonzero(is_skipped)

    def _generate_notes(self, section: _Section, sections: Sequence[_Section], skipped: Indices) -> Iterator[str]:
        first, last = section.rows[0], section.rows[-1]
        other_tables = [
            other for other in sections if other is not section and other.header and not other.pattern.is_setting
        ]
        if other_tables:
            other_rows = np.concatenate([other.rows for other in other_tables])
            skipped = np.setdiff1d(skipped, other_rows, assume_unique=True)
            yield (
                f"took the table in rows {first + 1} to {last + 1}, and skipped "
                f"{format_count(len(other_rows), 'row')} of {format_count(len(other_tables), 'other table')}"
            )
        above, interior_rows, below = np.split(skipped, np.searchsorted(skipped, [first, last]))
        if above.size:
            yield f"{format_count(above.size, 'line')} above the table skipped"
        if self.grid.decimal.character == ",":
            yield "decimal commas"
        if section.header is None:
            yield "no header, so columns go by number"
        elif section.header.units:
            yield f"units from row {section.header.row_indices[1] + 1}"
        if blank_count := int(np.diff(np.searchsorted(self.blank_rows, [first, last]))[0]):
            yield f"{format_count(blank_count, 'blank row')} skipped"
        if interior_rows.size:
            row_count = format_count(interior_rows.size, "row")
            yield f"{row_count} unlike the samples skipped, the first being row {interior_rows[0] + 1}"
        if below.size:
            yield f"{format_count(below.size, 'line')} below the table skipped"

    def _list_settings(self, section: _Section, skipped: Indices) -> list[str]:
        """Return the rows above the table, and each header cell that has a value below it in the units row."""
        above = skipped[skipped < section.rows[0]][-_MAX_SETTING_ROWS:]
        lines = ["\t".join(self.grid.get_row(row)) for row in above]
        if section.header is not None:
            labels, units, _ = section.header
            lines += ["\t".join(labels), *map("\t".join, zip(labels, units, strict=False))]
        if section.pattern.first_index:
            side_cells = (self.grid.get_row(row)[: section.pattern.first_index] for row in section.rows[:50])
            lines += map("\t".join, side_cells)
        return lines

    def _describe_excess_values(self, section: _Section, is_used: Flags) -> str:
        label_count = len(section.header.labels) if section.header else section.pattern.width
        has_excess = is_used & np.array([Kind.NUMBER in signature[label_count:] for signature in self.grid.signatures])
        if section.header is None or not has_excess.any():
            return ""
        row = section.rows[has_excess.take(self.grid.signature_indices.take(section.rows)).argmax()]
        return (
            f"Row {row + 1} of {self.source_name} has more values than the header's {label_count} names, so they "
            "cannot be matched. Name every column. If commas are both delimiter and decimal mark, use semicolons."
        )

    def _describe_ambiguous_row(self, section: _Section, skipped: Indices) -> str:
        """Describe a row among the samples that could be a header, or a sample with a word in its first cell."""
        pattern, rows = section.pattern, list(section.ambiguous_rows)
        interior_rows = skipped[(skipped > section.rows[0]) & (skipped < section.rows[-1])]
        kinds = list(pattern.signature)
        kinds[pattern.first_index] = Kind.TEXT
        if bytes(kinds) in self.grid.signatures and len(pattern.value_indices) > 1:
            rows += interior_rows[
                self.grid.signature_indices[interior_rows] == self.grid.signatures.index(bytes(kinds))
            ][:1].tolist()
        return f"Row {rows[0] + 1} ({', '.join(self.grid.get_row(rows[0]))[:40]!r})" if rows else ""
