"""Compressed files, expanded within the limits on size."""

import importlib
import io
import mmap
import re
import zipfile

from robustid.errors import InputError
from robustid.io.limits import check_expansion

ZIP_SIGNATURE = b"PK\x03\x04"

_MODULE_BY_SIGNATURE = {
    rb"\x1f\x8b": "gzip",
    rb"BZh[1-9]1AY&SY": "bz2",
    rb"\xfd7zXZ\0": "lzma",
    rb"\x28\xb5\x2f\xfd": "compression.zstd",
}
_CHUNK_BYTES = 1 << 22


def decompress_content[Content: bytes | mmap.mmap](content: Content, source_name: str) -> Content | bytes:
    """Return the file inside a gzip, bzip2, xz, Zstandard or single-file zip archive, and any other file as it is."""
    for signature, module_name in _MODULE_BY_SIGNATURE.items():
        if re.match(signature, content):
            compressed, expanded = io.BytesIO(content), io.BytesIO()
            with importlib.import_module(module_name).open(compressed) as file:
                while expanded.write(file.read(_CHUNK_BYTES)):
                    check_expansion(expanded.tell(), compressed.tell(), source_name)
            return expanded.getvalue()
    if content[:4] != ZIP_SIGNATURE or is_package(names := list_zip_members(content[:], source_name)):
        return content
    if len(names) != 1:
        raise InputError(f"{source_name} is an archive of {len(names)} files. Extract the one to read.")
    return zipfile.ZipFile(io.BytesIO(content)).read(names[0])


def list_zip_members(content: bytes, source_name: str) -> list[str]:
    members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    check_expansion(sum(member.file_size for member in members), len(content), source_name)
    return [member.filename for member in members if not member.is_dir() and "__MACOSX/" not in member.filename]


def is_package(member_names: list[str]) -> bool:
    """Return whether a zip file is a workbook or an npz file, rather than an archive."""
    return is_npz(member_names) or not {"[Content_Types].xml", "content.xml"}.isdisjoint(member_names)


def is_npz(member_names: list[str]) -> bool:
    return all(name.endswith(".npy") for name in member_names)
