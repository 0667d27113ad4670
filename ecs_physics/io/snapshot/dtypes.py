"""NumPy's record types as JSON, and copies between two such types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def describe(dtype: np.dtype[Any]) -> Any:
    if dtype.subdtype:
        return [describe(dtype.base), dtype.shape]
    if dtype.fields is None:
        return dtype.str
    formats = [describe(field[0]) for field in dtype.fields.values()]
    offsets = [field[1] for field in dtype.fields.values()]
    return {"names": dtype.names, "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize}


def dtype_of(described: Any) -> np.dtype[Any]:
    if isinstance(described, list):
        return np.dtype((dtype_of(described[0]), tuple(described[1])))
    if isinstance(described, dict):
        return np.dtype(described | {"formats": [dtype_of(each) for each in described["formats"]]})  # type: ignore[call-overload,no-any-return]
    return np.dtype(str(described))


def copy_by_name(target: NDArray[Any], source: NDArray[Any]) -> None:
    if target.dtype.names is None:
        target[...] = source
        return
    for name in set(target.dtype.names).intersection(source.dtype.names or ()):
        copy_by_name(target[name], source[name])
