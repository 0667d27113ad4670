"""Opens glTF 2.0, as text or binary, and reads the arrays that its buffers hold."""

import base64
import functools
import struct
from typing import Any
from urllib.parse import unquote

import numpy as np

from ecs_physics.io.documents.text import decode, parse
from ecs_physics.io.importers.gltf.extensions import COMPRESSIONS, check_required
from ecs_physics.io.importers.gltf.objects import COUNT, Item
from ecs_physics.io.importers.solids import Points
from ecs_physics.io.importers.sources import Sources, read_file
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadValueError

MOST_ELEMENTS = 2**25
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def _chunks(content: bytes) -> tuple[bytes, bytes | None]:
    """The JSON, and the binary chunk if there is one."""
    if not content.startswith(b"glTF"):
        return content, None
    if len(content) < 20 or len(content) < (size := struct.unpack_from("<I", content, 8)[0]):
        raise BadValueError("the file ends too early", f"byte {len(content)}")
    chunks, start = dict[bytes, bytes](), 12
    while start + 8 <= size:
        length, kind = struct.unpack_from("<I4s", content, start)
        if start + 8 + length > size:
            raise BadValueError("this chunk is longer than the file", f"byte {start}")
        chunks.setdefault(kind, content[start + 8 : start + 8 + length])
        start += 8 + length
    if b"JSON" not in chunks:
        raise BadValueError("it has no JSON chunk; only glTF 2.0 is read", "byte 12")
    return chunks[b"JSON"].rstrip(b"\0"), chunks.get(b"BIN\0")


class Buffers:
    def __init__(self, sources: Sources) -> None:
        text, self._binary = _chunks(read_file(sources.path))
        self._sources, self.root = sources, Item(parse(decode(text)))
        asset = self.root["asset"]
        if not (version := asset.get("version", checks.TEXT)).startswith("2"):
            raise asset.error(f"only glTF 2.0 is read, not {checks.show(version)}", "version")
        if (version := asset.get("minVersion", checks.TEXT, "2.0")) != "2.0":
            raise asset.error(f"only glTF 2.0 is read, not {checks.show(version)}", "minVersion")
        check_required(self.root)
        self._buffer = functools.cache(self._read_buffer)

    def _refuse_compressed(self, reader: Item) -> None:
        """A file of implicit shapes may compress the meshes that only show them."""
        for name in self.root.values("extensionsRequired"):
            if name in COMPRESSIONS:
                raise reader.error(f"{name} is not read; export the file without compression")

    def read(self, owner: Item, key: str, kind: str) -> Points:
        """The accessor whose index `owner` holds, with a row for each element."""
        self._refuse_compressed(owner)
        accessor = owner.choose(key, self.root.items("accessors"))
        width = _WIDTHS[accessor.get("type", checks.Choice(kind))]
        count = accessor.get("count", checks.Integer(0, MOST_ELEMENTS))
        dtype = self._dtype(accessor)
        values = self._view(accessor, dtype, count, width) if "bufferView" in accessor else np.zeros((count, width))
        if sparse := accessor["sparse"]:
            changed = sparse.get("count", checks.Integer(0, count))
            places = self._view(sparse["indices"], self._dtype(sparse["indices"]), changed, 1).ravel()
            if not ((places >= 0) & (places < count)).all():
                raise sparse.error("an index is out of range", "indices")
            values[places.astype(np.intp)] = self._view(sparse["values"], dtype, changed, width)
        if not np.isfinite(values).all():
            raise accessor.error("it holds a number that is not finite")
        if dtype.kind != "f" and accessor.get("normalized", checks.FLAG, False):
            return np.asarray(np.maximum(values / np.iinfo(dtype).max, -1.0))
        return values

    def _dtype(self, item: Item) -> np.dtype[Any]:
        if (code := item.get("componentType", COUNT)) not in _COMPONENTS:
            raise item.error(f"unknown value {code}", "componentType")
        return np.dtype(_COMPONENTS[code])

    def _view(self, item: Item, dtype: np.dtype[Any], count: int, width: int) -> Points:
        view = item.choose("bufferView", self.root.items("bufferViews"))
        buffer = self._buffer(view.choose("buffer", self.root.items("buffers")))
        size = width * dtype.itemsize
        start = view.get("byteOffset", COUNT, 0)
        stride = view.get("byteStride", checks.Integer(0, 252), 0) or size
        content = memoryview(buffer)[start : start + view.get("byteLength", COUNT)][item.get("byteOffset", COUNT, 0) :]
        if count and len(content) < (needed := (count - 1) * stride + size):
            raise item.error(f"it needs {needed} bytes, but its buffer has only {len(content)} there")
        return np.ndarray((count, width), dtype, content, 0, (stride, dtype.itemsize)).astype(np.float64)

    def _read_buffer(self, buffer: Item) -> bytes:
        if "uri" not in buffer and self._binary is not None:
            return self._binary
        if (uri := buffer.get("uri", checks.TEXT)).startswith("data:"):
            try:
                return base64.b64decode(uri.partition(",")[2])
            except ValueError:
                raise buffer.error("is not valid base64", "uri") from None
        if not (path := self._sources.find(unquote(uri).replace("\\", "/")) or self._sources.find(uri)):
            raise buffer.error(f"no such file beside this one: {uri[:200]!r}", "uri")
        return read_file(path)
