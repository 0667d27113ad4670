"""Writes model files and glTF scenes."""

import base64
import json
import struct

import numpy as np

from tests.io.importers.maps import box_faces


def box_triangles(low, high):
    return box_faces(low, high)[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3, 3)


def _words(point):
    return " ".join(f"{part:.6f}" for part in point)


def obj(triangles):
    points = "".join(f"v {_words(point)}\n" for point in triangles.reshape(-1, 3))
    return points + "".join(f"f {3 * k + 1} {3 * k + 2} {3 * k + 3}\n" for k in range(len(triangles)))


def stl(triangles):
    facets = (struct.pack("<12fH", 0, 0, 0, *triangle.ravel(), 0) for triangle in triangles)
    return bytes(80) + struct.pack("<I", len(triangles)) + b"".join(facets)


def ply(triangles):
    heading = ["ply", "format ascii 1.0", f"element vertex {3 * len(triangles)}"]
    heading += [f"property float {axis}" for axis in "xyz"]
    heading += [f"element face {len(triangles)}", "property list uchar int vertex_indices", "end_header"]
    faces = [f"3 {3 * k} {3 * k + 1} {3 * k + 2}" for k in range(len(triangles))]
    return "\n".join([*heading, *map(_words, triangles.reshape(-1, 3)), *faces, ""])


def ase(triangles, *others, bitmaps=("textures/stone",)):
    """An object for each set of triangles, which are given with Y up."""
    lines = ["*3DSMAX_ASCIIEXPORT 200", "*MATERIAL_LIST {", f"*MATERIAL_COUNT {len(bitmaps)}"]
    for index, bitmap in enumerate(bitmaps):
        lines += [f"*MATERIAL {index} {{", f'*MATERIAL_NAME "m{index}"', "*MAP_DIFFUSE {", '*MAP_CLASS "Bitmap"']
        lines += [f'*BITMAP "{bitmap}"', "}", "}"]
    lines.append("}")
    for index, each in enumerate((triangles, *others)):
        points = each.reshape(-1, 3)[:, [0, 2, 1]] * (1, -1, 1)
        lines += ["*GEOMOBJECT {", f'*NODE_NAME "o{index}"', "*MESH {", f"*MESH_NUMVERTEX {len(points)}"]
        lines += [f"*MESH_NUMFACES {len(each)}", "*MESH_VERTEX_LIST {"]
        lines += [*(f"*MESH_VERTEX {k} {_words(point)}" for k, point in enumerate(points)), "}", "*MESH_FACE_LIST {"]
        lines += [f"*MESH_FACE {k}: A: {3 * k} B: {3 * k + 1} C: {3 * k + 2}" for k in range(len(each))]
        lines += ["}", "}", f"*MATERIAL_REF {index}", "}"]
    return "\n".join([*lines, ""])


def lwo(triangles):
    """LightWave is left-handed, and its faces run clockwise."""

    def chunk(name, content):
        return name + struct.pack(">I", len(content)) + content

    points = (triangles[:, ::-1].reshape(-1, 3) * (1, 1, -1)).astype(">f4").tobytes()
    faces = b"".join(struct.pack(">4H", 3, 3 * k, 3 * k + 1, 3 * k + 2) for k in range(len(triangles)))
    tags = b"".join(struct.pack(">2H", k, 0) for k in range(len(triangles)))
    parts = [(b"TAGS", b"stone\0"), (b"LAYR", bytes(18)), (b"PNTS", points), (b"POLS", b"FACE" + faces)]
    parts += [(b"PTAG", b"SURF" + tags), (b"SURF", b"stone\0\0\0")]
    return chunk(b"FORM", b"LWO2" + b"".join(chunk(*part) for part in parts))


def gltf_document(nodes, meshes=(), **more):
    """The JSON and its buffer. Each mesh is an array of triangles."""
    buffer, views, accessors = b"", [], []
    for triangles in meshes:
        points, indices = np.unique(triangles.reshape(-1, 3), axis=0, return_inverse=True)
        for array, code, kind in ((points.astype("<f4"), 5126, "VEC3"), (indices.astype("<u4"), 5125, "SCALAR")):
            accessors.append({"bufferView": len(views), "componentType": code, "count": len(array), "type": kind})
            views.append({"buffer": 0, "byteOffset": len(buffer), "byteLength": array.nbytes})
            buffer += array.tobytes()
    children = {child for node in nodes for child in node.get("children", ())}
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [k for k in range(len(nodes)) if k not in children and not nodes[k].get("hidden")]}],
        "nodes": nodes,
        "meshes": [
            {"primitives": [{"attributes": {"POSITION": 2 * k}, "indices": 2 * k + 1}]} for k in range(len(meshes))
        ],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": len(buffer)}],
    }
    return document | more, buffer


def embedded(document, buffer):
    uri = "data:application/octet-stream;base64," + base64.b64encode(buffer).decode()
    return json.dumps(document | {"buffers": [{"byteLength": len(buffer), "uri": uri}]}, indent=1)


def gltf(nodes, meshes=(), **more):
    return embedded(*gltf_document(nodes, meshes, **more))


def glb(nodes, meshes=(), **more):
    document, buffer = gltf_document(nodes, meshes, **more)
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(buffer), b"BIN\0") + buffer
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


WRITERS = {
    "obj": obj,
    "stl": stl,
    "ply": ply,
    "ASE": ase,
    "lwo": lwo,
    "gltf": lambda triangles: gltf([{"mesh": 0}], [triangles]),
    "glb": lambda triangles: glb([{"mesh": 0}], [triangles]),
}
