"""The least that a graph's variable is: it has the op protocol and operators, and is no array."""

import operator

import jax


class Symbol:
    """Computes as it goes, and notes each op in `nodes`."""

    def __init__(self, value, nodes):
        self.value, self.nodes = value, nodes

    @property
    def shape(self):
        return self.value.shape

    def __samediff_op__(self, op, inputs, attributes):
        self.nodes.append((op, attributes))
        with jax.enable_x64():
            result = op.compute(*jax.device_put([*map(_value, inputs)]), **attributes)
        return jax.tree.map(lambda y: Symbol(y.__array__(), self.nodes), result)


def _value(x):
    return x.value if isinstance(x, Symbol) else x


def _define(name, apply):
    setattr(Symbol, f"__{name}__", lambda a, b: Symbol(apply(a.value, _value(b)), a.nodes))
    setattr(Symbol, f"__r{name}__", lambda a, b: Symbol(apply(b, a.value), a.nodes))


for _name in ("add", "sub", "mul", "truediv", "matmul", "pow"):
    _define(_name, getattr(operator, _name))
