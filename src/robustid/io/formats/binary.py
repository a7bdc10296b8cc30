"""MAT, HDF5, TDMS, npz and Parquet files."""

import io
import struct
import zlib
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from robustid.errors import InputError
from robustid.io.formats.arrays import Annotated, build_frame_table, build_nested_table
from robustid.io.limits import MAX_NESTING_DEPTH, check_expansion, check_size
from robustid.io.tables.table import Table

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"

_MAT_HEADER_BYTES, _MAT_USER_BLOCK_BYTES, _MAT_COMPRESSED_ELEMENT = 128, 512, 15
_MAT_OBJECT_MARKER = 0xDD000000
_MAT_OBJECT_HINT = (
    " The file also holds a MATLAB table, timetable or other object, which only MATLAB can decode. Export it with "
    "writetable or writetimetable, or save table2struct(T, 'ToScalar', true) with its times in seconds."
)
_UNIT_ATTRIBUTES = ("unit", "units", "unit_string")


def load_mat(content: bytes, source_name: str, decimal: str | None) -> Table:
    from pymatreader import read_mat

    if is_hdf5 := content.startswith(HDF5_SIGNATURE, _MAT_USER_BLOCK_BYTES):
        _open_hdf5(content, source_name).close()
    else:
        check_expansion(_measure_mat_elements(content), len(content), source_name)
    with TemporaryDirectory() as directory:  # pymatreader reads only from a path
        (path := Path(directory) / "data.mat").write_bytes(content)
        variables = read_mat(path)
    has_objects = "__function_workspace__" in variables or "#subsystem#" in variables
    return build_nested_table(
        source_name, _clean_mat_value(variables, is_hdf5), decimal, _MAT_OBJECT_HINT * has_objects
    )


def _measure_mat_elements(content: bytes) -> int:
    """Return the size that the elements of a version 5 file declare."""
    tag = struct.Struct("<II" if content[_MAT_HEADER_BYTES - 2 : _MAT_HEADER_BYTES] == b"IM" else ">II")
    position, total = _MAT_HEADER_BYTES, 0
    while position + tag.size <= len(content):
        element_type, size = tag.unpack_from(content, position)
        position += tag.size
        if element_type == _MAT_COMPRESSED_ELEMENT:
            total += tag.unpack(zlib.decompressobj().decompress(content[position : position + 4096], tag.size))[1]
        position += size
    return total


def _clean_mat_value(value: Any, sort_fields: bool) -> Any:
    """Drop MATLAB's bookkeeping and its references to objects. pymatreader gives v7.3 fields in hash order."""
    if isinstance(value, Mapping):
        keys = [key for key in (sorted(value) if sort_fields else value) if not key.startswith(("_", "#"))]
        return {key: _clean_mat_value(value[key], sort_fields) for key in keys}
    if isinstance(value, list) and value and isinstance(value[0], Mapping):
        return [_clean_mat_value(item, sort_fields) for item in value]
    is_reference = isinstance(value, np.ndarray) and value.dtype == np.uint32 and _MAT_OBJECT_MARKER in value.flat[:1]
    return None if is_reference else value


def load_hdf5(content: bytes, source_name: str, decimal: str | None) -> Table:
    with _open_hdf5(content, source_name) as file:
        root = _read_hdf5_item(file, ())
    return build_nested_table(source_name, root.values | dict(root.settings), decimal)


def _open_hdf5(content: bytes, source_name: str) -> Any:
    import h5py

    file, sizes = h5py.File(io.BytesIO(content)), list[int]()
    file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    check_expansion(sum(sizes), len(content), source_name)
    return file


def _read_hdf5_item(item: Any, ancestors: tuple[Any, ...]) -> Annotated:
    import h5py

    if isinstance(item, h5py.Dataset):
        is_stored_elsewhere = item.external or item.is_virtual
        return _attach_metadata(None if is_stored_elsewhere else item[()], item.attrs)
    if len(ancestors) > MAX_NESTING_DEPTH:
        raise InputError(f"{item.name[:60]!r} is nested deeper than the limit of {MAX_NESTING_DEPTH} levels.")
    ancestors = (*ancestors, item)
    names = [name for name in item if isinstance(item.get(name, getlink=True), h5py.HardLink)]
    members = {name: item[name] for name in names if not isinstance(item[name], h5py.Datatype)}
    entries = {name: _read_hdf5_item(member, ancestors) for name, member in members.items() if member not in ancestors}
    return _attach_metadata(entries, item.attrs)


def _attach_metadata(values: Any, attributes: Mapping[str, Any]) -> Annotated:
    scalars = {name: np.ravel(value)[0] for name, value in attributes.items() if np.size(value) == 1}
    scalars = {
        name: value.decode(errors="replace") if isinstance(value, bytes) else value for name, value in scalars.items()
    }
    unit = next((str(value) for name, value in scalars.items() if name.lower() in _UNIT_ATTRIBUTES), "")
    return Annotated(values, unit, scalars)


def load_tdms(content: bytes, source_name: str, decimal: str | None) -> Table:
    try:
        from nptdms import TdmsFile
    except ImportError:
        raise InputError(
            f'{source_name} is a TDMS file, which needs npTDMS. Install robustid with its "tdms" extra.'
        ) from None
    groups = {
        group.name: {channel.name: _attach_metadata(channel[:], channel.properties) for channel in group.channels()}
        for group in TdmsFile.read(io.BytesIO(content)).groups()
    }
    return build_nested_table(source_name, groups, decimal)


def load_npz(content: bytes, source_name: str, decimal: str | None) -> Table:
    arrays = np.load(io.BytesIO(content), allow_pickle=False)
    return build_nested_table(source_name, {"data": arrays} if isinstance(arrays, np.ndarray) else arrays, decimal)


def load_parquet(content: bytes, source_name: str, decimal: str | None) -> Table:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    # Constant columns take almost no space in Parquet, so its expansion ratio says nothing.
    check_size(8 * file.metadata.num_rows * file.metadata.num_columns, source_name)
    return build_pandas_table(source_name, file.read().to_pandas(), decimal)


def build_pandas_table(source_name: str, frame: Any, decimal: str | None) -> Table:
    """An index that has a name, or holds times, is a column too."""
    has_index_column = any(frame.index.names) or frame.index.dtype.kind in "mM"
    frame = frame.reset_index(allow_duplicates=True) if has_index_column else frame
    return build_frame_table(source_name, frame.items(), decimal)
