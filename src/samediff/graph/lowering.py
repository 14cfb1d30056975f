"""From nodes to steps. Beside the table's ops, a graph has the nodes in `OWN_OPS`."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from samediff.graph import control_steps, gradients
from samediff.graph.model import Body, Node, Value, order, substitute
from samediff.graph.routine import Env, Frame, Routine, Step
from samediff.ops.table import OPS, Tensor, evaluate, plain

OWN_OPS = {"gradient", "key", "training", *control_steps.STEPS}


class Lowering:
    """Makes the steps of one plan. The values in `given` are fed, and so never computed."""

    def __init__(self, given: Collection[Value] = ()) -> None:
        self._given = given
        self._steps: dict[Node, Step] = {}
        self._routines: dict[Body, Routine] = {}

    def steps(self, targets: Iterable[Value]) -> list[Step]:
        """The steps that `targets` need."""
        return self._each(order(targets, self._given.__contains__))

    def step(self, node: Node) -> Step:
        if node not in self._steps:
            step = self._lower(node)
            # A fed result of a node with several keeps what it was fed.
            outputs = (dataclasses.replace(y) if y in self._given else y for y in step.outputs)
            step.outputs = tuple(outputs)
            self._steps[node] = step
        return self._steps[node]

    def _each(self, nodes: Sequence[Node]) -> list[Step]:
        return [self.step(node) for node in gradients.merged(nodes)]

    def _lower(self, node: Node) -> Step:
        if node.op == "gradient":
            return gradients.step(node, self.steps(gradients.losses(node)))
        if node.op in control_steps.STEPS:
            return control_steps.step(node, [self._routine(body) for body in node.bodies])
        if node.op == "key":
            return Step(node, lambda _, frame: [_key(node, frame)], (), node.outputs, draws=True)
        if node.op == "training":
            return Step(node, _training, (), node.outputs, foldable=True)
        return _table_step(node)

    def _routine(self, body: Body) -> Routine:
        if body not in self._routines:
            self._routines[body] = Routine(self._each(body.nodes()), body.results)
        return self._routines[body]


def _key(node: Node, frame: Frame) -> Tensor:
    return jax.random.key_data(jax.random.fold_in(frame.key, node.attributes["stream"]))


def _training(env: Env, frame: Frame) -> list[Tensor]:
    return [np.array(frame.training)]


def _table_step(node: Node) -> Step:
    entry = OPS[node.op]

    def run(env: Env, frame: Frame) -> Sequence[Tensor]:
        tensors = [
            x if x is None else jnp.asarray(env[x] if isinstance(x, Value) else x)
            for x in node.inputs
        ]
        attributes = {
            key: plain(substitute(setting, env.__getitem__), key, node.op)
            for key, setting in node.attributes.items()
        }
        results = jax.tree.leaves(evaluate(entry, tensors, attributes))
        pairs = zip(results, node.outputs, strict=False)
        if any(y.dtype == np.float32 and value.dtype == np.float64 for y, value in pairs):
            # JAX makes float32 of narrow integers, and float64 of wide ones.
            wide = [
                x.astype(int) if x is not None and x.dtype.kind in "iub" else x for x in tensors
            ]
            results = jax.tree.leaves(evaluate(entry, wide, attributes))
        return results

    return Step(
        node,
        run,
        node.reads,
        node.outputs,
        node.known,
        foldable=not entry.dynamic,
        reads_shapes=entry.reads_shapes,
        eager=entry.dynamic,
    )
