"""DL4J's `TrainingConfig` and updater state, in both directions."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from samediff import train
from samediff.errors import FormatError, SameDiffError, UnsupportedError
from samediff.formats.dl4j.updaters import read_number, read_updater, write_number, write_updater
from samediff.formats.flat_graph.schema import FlatGraph
from samediff.graph import SameDiff
from samediff.graph.datasets import Wiring
from samediff.graph.model import Value
from samediff.graph.training import Progress
from samediff.ops.table import MISFITS
from samediff.train.rule import Rule, rule_fields
from samediff.train.step import COUNTER

_MAPPINGS = {
    "features": "dataSetFeatureMapping",
    "labels": "dataSetLabelMapping",
    "features_mask": "dataSetFeatureMaskMapping",
    "labels_mask": "dataSetLabelMaskMapping",
}
_SLOTS: dict[type, tuple[str, ...]] = {
    train.Nesterovs: ("V",),
    **dict.fromkeys([train.Adam, train.AdaMax, train.Nadam], ("M", "V")),
    train.AMSGrad: ("M", "V", "V_HAT"),
    train.AdaBelief: ("M", "S"),
    train.AdaGrad: ("grad",),
    train.RmsProp: ("G",),
    train.AdaDelta: ("msg", "msdx"),
}
"""DL4J's names for each updater's state, in the order of `Updater.init`."""
_PENALTIES = {
    "l1": ("L1Regularization", "l1"),
    "l2": ("L2Regularization", "l2"),
    "weight_decay": ("WeightDecay", "coeff"),
}
_PACKAGE = "org.nd4j.linalg.learning.regularization"


@dataclass
class Config:
    rule: Rule | None = None
    data: dict[str, list[str | None]] = field(default_factory=dict)
    losses: list[str] = field(default_factory=list)
    iteration: int = 0
    epoch: int = 0
    lacking: list[str] = field(default_factory=list)
    """The settings that we do not have."""


def parse(text: str | None) -> Config:
    config = Config()
    if text is None:
        return config
    try:
        java = json.loads(text)
        config.data = {part: list(java.get(key) or ()) for part, key in _MAPPINGS.items()}
        config.losses = list(java.get("lossVariables") or ())
        config.iteration = COUNTER.check(java.get("iterationCount", 0), "iterationCount")
        config.epoch = COUNTER.check(java.get("epochCount", 0), "epochCount")
        penalties = _read_penalties(java.get("regularization") or (), config.lacking)
        fields = rule_fields(read_updater(java["updater"]), **penalties)
        config.rule = Rule(**fields, ascends=not java.get("minimize", True))
    except UnsupportedError as error:
        config.lacking.append(str(error))
    except (SameDiffError, *MISFITS, KeyError, AttributeError, RecursionError) as error:
        raise FormatError(f"its training configuration cannot be read ({error!r})") from None
    return config


def _read_penalties(entries: Iterable[Any], lacking: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = dict.fromkeys(_PENALTIES)
    kinds = {f"{_PACKAGE}.{cls}": (ours, key) for ours, (cls, key) in _PENALTIES.items()}
    for entry in entries:
        ours, key = kinds.get(entry["@class"], ("", ""))
        if not ours or found[ours] is not None:
            name = entry["@class"].rpartition(".")[2]
            lacking.append(f"the regularization {name}{' twice' * bool(ours)}")
        elif ours == "weight_decay":
            found[ours] = train.WeightDecay(read_number(entry[key]), apply_lr=entry["applyLR"])
        else:
            found[ours] = read_number(entry[key])
    return found


def restore(sd: SameDiff, config: Config, flat: FlatGraph) -> None:
    """Give `sd` the file's losses, settings and state."""
    for name in flat.losses or config.losses:
        sd[name].mark_as_loss()
    if config.rule is None:
        return
    sd._training.rule = config.rule
    parts = {
        part: [None if name is None else sd._value(name) for name in names]
        for part, names in config.data.items()
    }
    sd._wiring = Wiring().changed(**parts) if parts["features"] else Wiring(parts)
    keys, slots = _slot_names(config.rule.updater), {}
    for name, state in flat.slots.items():
        if (value := sd._value(name)).kind != "variable":
            continue
        sizes = {key: array.size for key, array in state.items()}
        if sizes != dict.fromkeys(keys.values(), math.prod(sd[name].shape)):
            raise FormatError(
                f"expected the updater state {[*keys.values()]} for {value!r}, but it has {sizes}"
            )
        slots[value] = {
            ours: np.array(state[theirs], value.dtype, order="C").reshape(sd[name].shape)
            for ours, theirs in keys.items()
        }
    sd._training.restore(Progress(config.iteration, config.epoch, slots))


def _slot_names(updater: train.Updater) -> dict[str, str]:
    return dict(zip(updater.init(np.zeros(0)), _SLOTS.get(type(updater), ()), strict=True))


def shared_rule(
    rules: Mapping[Value, Rule], default: Rule, *, has_statistics: bool
) -> tuple[Rule, dict[Value, Rule]]:
    """DL4J has one rule for all variables. Returns it, and the penalties that it cannot hold.

    Running statistics are variables there, which no penalty may reach.
    """
    for value, rule in rules.items():
        if rule.constraints or rule.idle:
            what = "constraints" if rule.constraints else "updater state for pretraining"
            raise UnsupportedError(f"the {what} of {value.name!r}")
    rules = {value: replace(rule, scored=True) for value, rule in rules.items()}
    first = next(iter(rules.values()), default)
    write_updater(first.updater)  # It refuses those that DL4J cannot load.
    if has_statistics and first.decay.coefficient:
        raise UnsupportedError("weight decay that spares the running statistics")
    if not has_statistics and all(rule == first for rule in rules.values()):
        return first, {}
    shared = replace(first, l1=0.0, l2=0.0)
    if odd := [v.name for v, rule in rules.items() if replace(rule, l1=0.0, l2=0.0) != shared]:
        raise UnsupportedError(
            f"another updater or weight decay for {odd[0]!r} than for {next(iter(rules)).name!r}"
        )
    if any(isinstance(k, train.Schedule) for rule in rules.values() for k in (rule.l1, rule.l2)):
        raise UnsupportedError("an `l1` or `l2` on a schedule that is not for all variables")
    return shared, {value: rule for value, rule in rules.items() if rule.l1 or rule.l2}


def write(sd: SameDiff, rule: Rule, flat: FlatGraph) -> None:
    """Put the settings and the state of `sd` in `flat`."""
    progress, wiring = sd._training.progress(), sd._wiring.parts
    numbers = {"l1": rule.l1, "l2": rule.l2, "weight_decay": rule.decay.coefficient}
    penalties = [
        {"@class": f"{_PACKAGE}.{cls}", key: write_number(numbers[ours])}
        | ({"applyLR": rule.decay.apply_lr} if ours == "weight_decay" else {})
        for ours, (cls, key) in _PENALTIES.items()
        if numbers[ours]
    ]
    java = {
        "updater": write_updater(rule.updater),
        "regularization": penalties,
        "minimize": not rule.ascends,
        **{
            key: [value and value.name for value in wiring.get(part, ())] or None
            for part, key in _MAPPINGS.items()
        },
        "lossVariables": flat.losses,
        "iterationCount": progress.iteration,
        "epochCount": progress.epoch,
    }
    flat.training = json.dumps(java)
    if (keys := _slot_names(rule.updater)) and progress.slots:
        states = {value.name: state for value, state in progress.slots.items()}
        for name in (name for name, v in flat.variables.items() if v.kind == "variable"):
            state = states.get(name) or rule.updater.init(np.asarray(flat.variables[name].array))
            flat.slots[name] = {theirs: np.asarray(state[ours]) for ours, theirs in keys.items()}
