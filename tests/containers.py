"""Helpers that compress and archive files in each of the ways in which dumps are delivered."""

import io
import lzma
import tarfile
import zipfile

import pyarrow as pa

CODECS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd", "tgz": "gzip"}
CONTAINERS = ("gz", "bz2", "zst", "xz", "zip", "tar", "tar.gz", "tgz", "tar.bz2", "tar.zst", "tar.xz")


def compressed(content, suffix):
    if suffix == "xz":
        return lzma.compress(content, preset=0)
    if suffix not in CODECS:
        return content
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, CODECS[suffix]) as stream:
        stream.write(content)
    return sink.getvalue().to_pybytes()


def archived(files, container):
    buffer = io.BytesIO()
    if container == "zip":
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return buffer.getvalue()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return compressed(buffer.getvalue(), container.split(".")[-1])


def pack(folder, name, content, container):
    """Write one file, compressed or as the only member of an archive, and return its path."""
    folder.mkdir(parents=True, exist_ok=True)
    is_archive = container not in ("gz", "bz2", "zst", "xz")
    path = folder / f"{'dump' if is_archive else name}.{container}"
    path.write_bytes(archived({name: content}, container) if is_archive else compressed(content, container))
    return path
