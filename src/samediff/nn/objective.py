"""A network as what the trainer minimizes, and its data as the trainer's steps."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import jax.numpy as jnp

from samediff.nn import pieces, scoring
from samediff.nn.architecture import HALVES, Architecture
from samediff.nn.checks import Checker
from samediff.nn.forward import Batch
from samediff.nn.padding import Lengthener
from samediff.nn.rules import in_computed_layout
from samediff.nn.working_state import listed
from samediff.ops.table import Tensor
from samediff.train.feed import Feed
from samediff.train.rule import Rule
from samediff.train.schedules import Clock
from samediff.train.step import Objective, Values
from samediff.train.trainer import Trainer

MEMORY = "memory/"
"""What the names of recurrent state start with in the trainer's carry."""

_STEPS_WORTH_COMPILING_FOR = 16


def step_rules(architecture: Architecture) -> dict[str, Rule]:
    """The rules, for the parameters as the step holds them."""
    params = architecture.params
    return {key: in_computed_layout(rule, params[key]) for key, rule in architecture.rules.items()}


def objective(architecture: Architecture, seed: int) -> Objective:
    """What `fit` minimizes."""
    groups = [
        (node.settings.gradient_normalization, tuple(map(node.key, listed(node.params))))
        for node in architecture.nodes.values()
        if node.settings.gradient_normalization and not node.frozen
    ]
    return Objective(
        partial(_loss, architecture),
        step_rules(architecture),
        seed,
        architecture.arithmetic,
        groups,
        architecture.defaults.solver,
        widens=architecture.dtype in HALVES,
    )


def _loss(
    architecture: Architecture, values: Values, batch: Batch, key: Tensor, clock: Clock
) -> tuple[Tensor, Values]:
    memory: pieces.Memory = {}
    if batch.continues is not None:
        for layer, zeros in pieces.fresh_memory(architecture, 0, "`tbptt`").items():
            left = {name: values[f"{MEMORY}{layer}/{name}"] for name in zeros}
            memory[layer] = {name: jnp.where(batch.continues, x, 0) for name, x in left.items()}
    batch = batch._replace(clock=clock, memory=memory)
    loss, changes = scoring.loss(architecture, values, batch, key)
    return loss, changes | _as_carry(memory)


def _as_carry(memory: pieces.Memory) -> dict[str, Tensor]:
    return {f"{MEMORY}{layer}/{k}": x for layer, own in memory.items() for k, x in own.items()}


def shaped(
    feed: Feed, architecture: Architecture, checker: Checker, lengthen: Lengthener, trainer: Trainer
) -> Feed:
    """The feed with its sequences cut into pieces, or padded to a few lengths."""
    whole = feed.batches
    lasting = (
        feed.uniform and feed.epochs * (feed.steps_per_epoch or 0) >= _STEPS_WORTH_COMPILING_FOR
    )
    if (length := architecture.defaults.tbptt) is None or not pieces.has_sequences(architecture):
        if length:  # No error, because DL4J saves such networks, and they must train.
            warnings.warn(
                f"`tbptt={length}` cuts sequences, but no input of this network takes any, so "
                "`fit` takes whole batches. Declare a SequenceInput, or set net.tbptt = None.",
                stacklevel=2,
            )
        if lasting or not lengthen.applies:
            return feed
        return feed.map(lengthen)

    def in_pieces(batch: Batch) -> Iterator[Batch]:
        parts = [*pieces.cut(architecture, batch, length)]
        for piece in parts:
            pieces.check_none_empty(architecture, piece)
        for piece in parts:
            steps = max(pieces.steps_of(architecture, piece).values())
            pieces.check_lengths_kept(checker.nodes_for(piece), architecture.outputs, steps)
            yield piece if steps == length else lengthen(piece)

    def make_room(piece: Any) -> None:
        memory = pieces.fresh_memory(architecture, len(piece.features[0]), "`tbptt`")
        trainer.ensure_carry(_as_carry(memory))

    steps = None
    if feed.uniform and feed.steps_per_epoch:
        count = sum(1 for _ in pieces.cut(architecture, next(iter(whole(0))), length))
        steps = feed.steps_per_epoch * count
    return replace(
        feed,
        batches=lambda epoch: (piece for batch in whole(epoch) for piece in in_pieces(batch)),
        steps_per_epoch=steps,
        before_step=make_room,
    )
