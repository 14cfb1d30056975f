"""ONNX's types and stored tensors, with those whose bytes are in files beside the model."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from onnx import SparseTensorProto, TensorProto, TypeProto, helper, numpy_helper

from samediff.arrays import Array
from samediff.errors import FormatError, UnsupportedError
from samediff.files import open_to_read
from samediff.graph.intake import DTYPES
from samediff.graph.model import Shape

MOST_MADE_BYTES = 2**31
"""The limit on a tensor whose size the file only states."""

_OUR_NAMES = {"FLOAT": "float32", "DOUBLE": "float64"}


def dtype_of(code: int | str) -> np.dtype[Any]:
    """The type with this number in ONNX. The first opsets give its name."""
    name = code if isinstance(code, str) else TensorProto.DataType.Name(code)
    if (ours := _OUR_NAMES.get(name, name.lower())) not in DTYPES:
        raise UnsupportedError(f"the type {ours}")
    return DTYPES[ours]


def declared(kind: TypeProto) -> tuple[np.dtype[Any], Shape]:
    """The type and shape of an input or an output."""
    if not kind.HasField("tensor_type"):
        raise UnsupportedError(f"its {kind.WhichOneof('value')}, since only tensors can be fed")
    tensor = kind.tensor_type
    sizes = (dim.dim_value if dim.HasField("dim_value") else -1 for dim in tensor.shape.dim)
    shape = tuple(None if n < 0 else n for n in sizes) if tensor.HasField("shape") else None
    return dtype_of(tensor.elem_type), shape


def type_of(dtype: np.dtype[Any], shape: Shape) -> TypeProto:
    """The reverse of `declared`."""
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), shape)


def array_of(tensor: TensorProto | SparseTensorProto, folder: Path) -> Array:
    """The values of `tensor`. External data must lie within `folder`."""
    if min(tensor.dims, default=0) < 0:
        raise FormatError(f"a tensor has the negative shape {list(tensor.dims)}")
    if isinstance(tensor, SparseTensorProto):
        return _dense(tensor, folder)
    dtype = dtype_of(tensor.data_type)
    if tensor.data_location == TensorProto.EXTERNAL:
        data = _external(tensor, folder, math.prod(tensor.dims) * dtype.itemsize)
        return np.frombuffer(data, dtype).reshape(tuple(tensor.dims))
    try:
        array = numpy_helper.to_array(tensor)
    except ValueError:
        raise FormatError(
            f"the data of {tensor.name!r} does not fill its shape {list(tensor.dims)}"
        ) from None
    return array.view(dtype)  # Before version 1.19, onnx gives the bits of bfloat16.


def _external(tensor: TensorProto, folder: Path, size: int) -> bytes:
    where = {entry.key: entry.value for entry in tensor.external_data}
    location, offset = where["location"], int(where.get("offset", 0))
    path = (folder / location).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise FormatError(
            f"the data of {tensor.name!r} must be within the model's folder, but {location!r} "
            "leads outside it. If that is a link, put a copy of the file in its place"
        )
    if path.exists() and not path.is_file():
        raise FormatError(f"the data of {tensor.name!r} is in {location!r}, which is not a file")
    with open_to_read(path) as file:
        stated = int(where.get("length", size))
        if stated != size or not 0 <= offset <= path.stat().st_size - size:
            raise FormatError(
                f"{tensor.name!r} needs {size} bytes, but is given {stated} from byte {offset} "
                f"of {location!r}, which has {path.stat().st_size}"
            )
        file.seek(offset)
        return file.read(size)


def _dense(tensor: SparseTensorProto, folder: Path) -> Array:
    values, indices = array_of(tensor.values, folder), array_of(tensor.indices, folder)
    if math.prod(tensor.dims) * values.itemsize > MOST_MADE_BYTES:
        raise UnsupportedError(f"a sparse tensor of the shape {list(tensor.dims)}, over 2 GiB")
    dense = np.zeros(tuple(tensor.dims), values.dtype)
    if indices.ndim == 1:
        dense.flat[indices] = values
    else:
        dense[tuple(indices.T)] = values
    return dense
