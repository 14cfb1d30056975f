"""The compiled optimizer, as an updater and the settings around it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from samediff import train
from samediff.formats.keras.assembly import Assembly
from samediff.formats.keras.description import Json, Origin
from samediff.nn.settings import Defaults
from samediff.train.updaters import Updater

Note = Callable[[str], None]

_LACKING = ("use_ema", "gradient_accumulation_steps", "centered", "global_clipnorm")


def training_settings(net: Assembly, compiled: Json) -> Defaults:
    """The network-wide settings. A model that was never compiled gets the usual ones."""
    stated = compiled.get("optimizer_config") or compiled.get("optimizer")
    if not stated:
        return Defaults()
    if isinstance(stated, str):
        stated = {"class_name": stated, "config": {}}
    stated = stated["config"].get("inner_optimizer") or stated  # One that scales the loss wraps it.
    kind, config = stated["class_name"].rpartition(">")[2], stated["config"]
    note = partial(net.note, f"The optimizer {kind}")
    if lacking := [key for key in _LACKING if config.get(key)]:
        note(f"it lacks {', '.join(lacking)}")
    settings: Json = {"updater": _updater(kind.lower(), config, net.origin, note)}
    if decay := config.get("weight_decay"):
        settings |= {"weight_decay": decay, "bias_weight_decay": decay}
        note("its weight decay leaves out the parameters of normalization layers")
    if norm := config.get("clipnorm"):
        settings["gradient_normalization"] = train.ClipNorm(norm, per="param")
        if not net.origin.in_tensorflow:
            note("clipnorm goes by the norm of each array, and not by that of all together")
    if (value := config.get("clipvalue")) and norm:
        note("it has clipnorm, and lacks clipvalue")
    elif value:
        settings["gradient_normalization"] = train.ClipValue(value)
    return Defaults(**settings)


def _updater(kind: str, config: Json, origin: Origin, note: Note) -> Updater:
    lr = _rate(config.get("learning_rate", config.get("lr", 0.01 if kind == "sgd" else 1e-3)), note)
    if config.get("decay") and isinstance(lr, float):
        lr = train.InverseSchedule(lr, config["decay"], 1)
    eps, momentum = config.get("epsilon") or 1e-7, config.get("momentum")
    betas = {"beta1": config.get("beta_1", 0.9), "beta2": config.get("beta_2", 0.999)}
    if kind in ("rmsprop", "adagrad") and origin.version >= (2, 11):
        note(f"it adds {math.sqrt(eps):.3g} to the root, where Keras adds {eps:g} under it")
        eps = math.sqrt(eps)
    match kind:
        case "sgd" if not momentum:
            return train.Sgd(lr)
        case "sgd":
            if not config.get("nesterov"):
                note("its momentum is Nesterov's, since DL4J has no other")
            return train.Nesterovs(lr, momentum=momentum)
        case "adam" | "adamw":
            return (train.AMSGrad if config.get("amsgrad") else train.Adam)(lr, **betas, eps=eps)
        case "adamax":
            note("it adds no epsilon")
            return train.AdaMax(lr, **betas)
        case "nadam":
            note("it has no schedule of the momentum, and corrects only the mean for its bias")
            return train.Nadam(lr, **betas, eps=eps)
        case "rmsprop":
            if momentum:
                note("it lacks momentum")
            return train.RmsProp(lr, decay=config.get("rho", 0.9), eps=eps)
        case "adagrad":
            if config.get("initial_accumulator_value"):
                note("its sums start at 1e-6, and not at initial_accumulator_value")
            return train.AdaGrad(lr, eps=eps)
        case "adadelta":
            if lr != 1:
                note("its learning rate is 1, since DL4J's takes none")
            return train.AdaDelta(rho=config.get("rho", 0.95), eps=eps)  # type: ignore[call-arg]
    note("DL4J has nothing like it, so the updater is Adam")
    return train.Adam(lr)


def _rate(stated: Any, note: Note) -> Any:
    if not isinstance(stated, dict):
        return float(stated)
    kind, config = stated["class_name"], stated["config"]
    config = config if isinstance(config, dict) else {}
    first, steps = config.get("initial_learning_rate", 1e-3), config.get("decay_steps", 1)
    if kind == "ExponentialDecay":
        if config.get("staircase"):
            return train.StepSchedule(first, config["decay_rate"], int(steps))
        return train.ExponentialSchedule(first, config["decay_rate"] ** (1 / steps))
    if kind == "InverseTimeDecay" and not config.get("staircase"):
        return train.InverseSchedule(first, config["decay_rate"] / steps, 1)
    if kind == "PiecewiseConstantDecay":
        starts = [0, *(int(last) + 1 for last in config["boundaries"])]
        return train.MapSchedule(dict(zip(starts, config["values"], strict=True)))
    rate = float(config.get("warmup_target") or first)
    note(f"DL4J has no schedule like {kind}, so the learning rate stays {rate:g}")
    return rate
