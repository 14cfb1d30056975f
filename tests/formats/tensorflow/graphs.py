"""Writing graphs as TensorFlow does."""

import numpy as np
import pytest

from samediff.formats import tensorflow

graph_pb2 = pytest.importorskip("tensorboard.compat.proto.graph_pb2")

TYPES = {"float32": 1, "float64": 2, "int32": 3, "uint8": 4, "int64": 9, "bool": 10}
TYPES |= {"complex64": 8, "object": 7}


class Shape(tuple):
    pass


class Func(str):
    pass


def _set(attribute, value):
    if isinstance(value, np.ndarray):
        attribute.tensor.dtype = TYPES[value.dtype.name]
        for size in value.shape:
            attribute.tensor.tensor_shape.dim.add(size=size)
        if value.dtype == object:
            attribute.tensor.string_val.extend(value.ravel())
        else:
            attribute.tensor.tensor_content = value.tobytes()
    elif isinstance(value, Shape):
        attribute.shape.SetInParent()
        for size in value:
            attribute.shape.dim.add(size=-1 if size is None else size)
    elif isinstance(value, Func):
        attribute.func.name = value
    elif isinstance(value, type):
        attribute.type = TYPES[np.dtype(value).name]
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, Func):
                attribute.list.func.add(name=item)
            elif isinstance(item, type):
                attribute.list.type.append(TYPES[np.dtype(item).name])
            else:
                (attribute.list.f if isinstance(item, float) else attribute.list.i).append(item)
    elif isinstance(value, str):
        attribute.s = value.encode()
    else:
        setattr(attribute, {bool: "b", int: "i", float: "f"}[type(value)], value)


class Nodes:
    def __init__(self, nodes, output=""):
        self.nodes, self.output = nodes, output

    def __call__(self, op, *inputs, name=None, **attributes):
        """Add a node. An input that is not the name of a tensor becomes a constant."""
        inputs = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        node = self.nodes.add(name=name or f"{op}_{len(self.nodes)}", op=op, input=inputs)
        for key, value in attributes.items():
            _set(node.attr[key], value)
        return node.name + self.output

    def constant(self, value, *after, name=None):
        array = np.array(value, object if isinstance(value, bytes) else None)
        if not hasattr(value, "dtype") and array.dtype.kind in "if":
            array = array.astype(f"{array.dtype.kind}4")
        return self("Const", *after, name=name, value=array)


class Graph(Nodes):
    def __init__(self):
        self.proto = graph_pb2.GraphDef(versions={"producer": 1000})
        super().__init__(self.proto.node)

    def placeholder(self, name, shape, dtype=np.float32):
        return self("Placeholder", name=name, shape=Shape(shape), dtype=dtype)

    def function(self, name, count, build):
        """`build` gets the function's nodes and `count` arguments, and returns its results."""
        function = self.proto.library.function.add(signature={"name": name})
        arguments = [function.signature.input_arg.add(name=f"a{n}").name for n in range(count)]
        for n, result in enumerate(build(Nodes(function.node_def, ":output:0"), *arguments)):
            function.ret[function.signature.output_arg.add(name=f"r{n}").name] = result
        return Func(name)

    def read(self, folder):
        (folder / "model.pb").write_bytes(self.proto.SerializeToString())
        return tensorflow.read(folder / "model.pb")
