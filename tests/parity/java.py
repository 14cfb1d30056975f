"""Calls to Java's constructors and builders as data, and those for our settings.

Nothing here goes through `samediff.formats`, which is what they check.
"""

import numpy as np

from samediff import nn, train
from samediff.nn.losses import loss_function
from samediff.ops.nn.named import parse


class Java(dict):
    """`Java("Adam").new(0.1).setBeta1(0.8)` stands for those calls. `Calls.java` makes them."""

    def __init__(self, name, calls=()):
        super().__init__({"class": name, "calls": [*calls]})

    def __getattr__(self, method):
        return lambda *arguments: self.call(method, *arguments)

    def call(self, method, *arguments):
        return Java(self["class"], [*self["calls"], [method, arguments]])


def new(name, *arguments):
    return Java(name).new(*arguments)


def builder(name, *arguments):
    return new(f"{name}$Builder", *arguments)


_SPELLED = {
    "elu": "ELU",
    "selu": "SELU",
    "relu": "ReLU",
    "relu6": "ReLU6",
    "rrelu": "RReLU",
    "leakyrelu": "LReLU",
    "thresholdedrelu": "ThresholdedReLU",
    "tanh": "TanH",
    "hardtanh": "HardTanH",
    "hardsigmoid": "HardSigmoid",
    "rationaltanh": "RationalTanh",
    "rectifiedtanh": "RectifiedTanh",
    "softplus": "SoftPlus",
    "softsign": "SoftSign",
    "mcxent": "MCXENT",
    "sparse_mcxent": "SparseMCXENT",
    "xent": "BinaryXENT",
    "negativeloglikelihood": "NegativeLogLikelihood",
    "multilabel": "MultiLabel",
    **{name: name.upper() for name in ("kld", "mse", "mae", "mape", "msle")},
}


def _spelled(name):
    return _SPELLED.get(name, name.title().replace("_", ""))


def activation(text):
    name, parameters = parse(text)
    if name.endswith("gelu"):
        return new("ActivationGELU", name == "precise_gelu")
    arguments = [float(x) if x else None for x in parameters.values()] if "(" in text else []
    return new(f"Activation{_spelled(name)}", *arguments)


def loss(setting, dtype):
    found = loss_function(setting)
    if isinstance(found, nn.MixtureDensityLoss):
        start = Java("LossMixtureDensity").builder()
        return start.gaussians(found.mixtures).labelWidth(found.label_width).build()
    if isinstance(found, nn.FMeasureLoss):
        return new("LossFMeasure", found.beta)
    name = f"Loss{_spelled(found.name)}"
    if found.weights:
        return new(name, np.array([found.weights], dtype))
    return new(name) if found == nn.Loss(found.name) else new(name, found.clip_eps, None)


def rate(x):
    """A number or a schedule."""
    if not isinstance(x, train.Schedule):
        return float(x)
    by = getattr(x, "by", "").upper()
    match x:
        case train.FixedSchedule():
            arguments = [x.value]
        case train.MapSchedule():
            arguments = [by, dict(x.values)]
        case train.ExponentialSchedule():
            arguments = [by, x.initial, x.gamma]
        case train.StepSchedule():
            arguments = [by, x.initial, x.decay_rate, float(x.step)]
        case train.InverseSchedule():
            arguments = [by, x.initial, x.gamma, x.power]
        case train.SigmoidSchedule():
            arguments = [by, x.initial, x.gamma, x.midpoint]
        case train.PolySchedule():
            arguments = [by, x.initial, x.power, x.length]
        case train.CycleSchedule():
            arguments = [by, x.initial, x.peak, x.length, x.annealing, x.annealing_decay]
    return new(type(x).__name__, *arguments)


_SETTERS = {"beta1": "setBeta1", "beta2": "setBeta2", "eps": "setEpsilon"}
_SETTERS |= {"decay": "setRmsDecay", "rho": "setRho"}


def updater(x):
    own = vars(x)
    java = new(type(x).__name__, *(rate(own[key]) for key in ("lr", "momentum") if key in own))
    for name in own.keys() & _SETTERS:
        java = java.call(_SETTERS[name], own[name])
    return java


def noise(x):
    if isinstance(x, nn.GaussianNoise):
        return new("GaussianNoise", rate(x.std))
    return new(type(x).__name__, rate(x.rate if isinstance(x, nn.GaussianDropout) else x.keep))


def _constrained(java, x):
    match x:
        case train.MaxNorm():
            arguments = [x.max, x.axes]
        case train.MinMaxNorm():
            arguments = [x.min, x.max, x.rate, x.axes]
        case _:
            arguments = [x.axes] if hasattr(x, "axes") else []
    method = {"weights": "Weights", "biases": "Bias", "all": "AllParameters"}[x.params]
    return java.call(f"constrain{method}", [new(f"{type(x).__name__}Constraint", *arguments)])


def _normalized(java, x):
    if isinstance(x, train.ClipValue):
        kind = "ClipElementWiseAbsoluteValue"
    else:
        verb = "Clip" if isinstance(x, train.ClipNorm) else "Renormalize"
        kind = f"{verb}L2Per{'Layer' if x.per == 'layer' else 'ParamType'}"
    java = java.gradientNormalization(kind)
    return java.gradientNormalizationThreshold(x.threshold) if hasattr(x, "threshold") else java


def _weight_noise(x):
    if isinstance(x, nn.DropConnect):
        return new("DropConnect", x.keep)
    spread = new("NormalDistribution", x.distribution.mean, x.distribution.std)
    return new("WeightNoise", spread, x.additive)


def trained(java, settings):
    """A builder of a layer or a network, after the calls for these settings of training."""
    given = {name: x for name, x in settings.items() if x}
    for prefix, suffix in (("", ""), ("bias_", "Bias")):
        decay = given.get(f"{prefix}weight_decay")
        decays = bool(decay and decay.coefficient)
        if decays and f"{prefix}l2" in given:  # Each of their methods takes the other out.
            penalties = [new("WeightDecay", decay.coefficient, decay.apply_lr)]
            penalties += [
                new(f"{name.upper()}Regularization", given[prefix + name])
                for name in ("l1", "l2")
                if prefix + name in given
            ]
            java = java.call(f"regularization{suffix}", penalties)
            continue
        for name in ("l1", "l2"):
            if prefix + name in given:
                java = java.call(name + suffix, given[prefix + name])
        if decays:
            java = java.call(f"weightDecay{suffix}", decay.coefficient, decay.apply_lr)
    for name, method, convert in (
        ("updater", "updater", updater),
        ("bias_updater", "biasUpdater", updater),
        ("dropout", "dropOut", noise),
        ("weight_noise", "weightNoise", _weight_noise),
    ):
        if name in given:
            java = java.call(method, convert(given[name]))
    for constraint in given.get("constraints", ()):
        java = _constrained(java, constraint)
    if "gradient_normalization" in given:
        java = _normalized(java, given["gradient_normalization"])
    return java
