"""How a network and its layers are trained, in DL4J's JSON."""

from typing import Any

from samediff import train
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.settings import LINALG, NN, Codec, Json, class_of, field
from samediff.formats.dl4j.updaters import read_number, read_updater, write_number, write_updater
from samediff.formats.dl4j.weight_noise import WEIGHT_NOISE
from samediff.nn.architecture import Architecture
from samediff.train.constraints import EPS

_SGD = "STOCHASTIC_GRADIENT_DESCENT"
_SOLVERS: dict[str, type[train.Solver]] = {
    "LBFGS": train.LBFGS,
    "CONJUGATE_GRADIENT": train.ConjugateGradient,
    "LINE_GRADIENT_DESCENT": train.LineGradientDescent,
}
_UPHILL = {"default": True, "gradient": True, "negativeDefault": False, "negativeGradient": False}
_USUAL_PIECE = 20
_USUAL_LINE_SEARCH = 5


def read_training(config: Json, confs: list[Json]) -> Json:
    """The network-wide settings. DL4J takes a chain's from its first layer's configuration."""
    conf = config.get("defaultConfiguration") or confs[0]
    truncated = config.get("backpropType") == "TruncatedBPTT"
    settings = {
        "tbptt": config.get("tbpttFwdLength", _USUAL_PIECE) if truncated else None,
        "reduction": "mean" if conf.get("miniBatch", True) else "sum",
    }
    if (algorithm := conf.get("optimizationAlgo") or _SGD) != _SGD:
        if algorithm not in _SOLVERS:
            raise UnsupportedError(f"optimizationAlgo={algorithm}")
        tries = max(conf.get("maxNumLineSearchIterations", _USUAL_LINE_SEARCH), 1)
        settings["solver"] = _SOLVERS[algorithm](line_search=tries)
    # `minimize` does nothing in DL4J: only the step function turns training around.
    if function := conf.get("stepFunction"):
        if (kind := next(iter(function))) not in _UPHILL:
            raise UnsupportedError(f"stepFunction={kind}")
        settings["maximize"] = _UPHILL[kind]
    return settings


def network_fields(architecture: Architecture) -> Json:
    """What the configuration says of training."""
    length = architecture.defaults.tbptt
    lengths = dict.fromkeys(("tbpttBackLength", "tbpttFwdLength"), length or _USUAL_PIECE)
    return {"backpropType": "TruncatedBPTT" if length else "Standard", **lengths}


def conf_fields(architecture: Architecture) -> Json:
    """What each layer's configuration repeats of the network's training."""
    settings = architecture.defaults
    solver = settings.solver
    if isinstance(solver, train.LBFGS) and solver.history != train.LBFGS.history:
        raise UnsupportedError(f"LBFGS(history={solver.history}), which in DL4J is always 4")
    return {
        "miniBatch": settings.reduction == "mean",
        "minimize": not settings.maximize,
        "stepFunction": {"default": {}} if settings.maximize else None,
        "optimizationAlgo": next((k for k, cls in _SOLVERS.items() if type(solver) is cls), _SGD),
        "maxNumLineSearchIterations": solver.line_search if solver else _USUAL_LINE_SEARCH,
    }


def _read_bias_updater(java: Json) -> Json:
    same = java.get("biasUpdater") in (None, java["iupdater"])
    return {"bias_updater": None if same else read_updater(java["biasUpdater"])}


def _write_bias_updater(fields: Json) -> Json:
    return {"biasUpdater": fields["bias_updater"] and write_updater(fields["bias_updater"])}


_PENALTIES = {
    "L1Regularization": ("l1", "l1"),
    "L2Regularization": ("l2", "l2"),
    "WeightDecay": ("weight_decay", "coeff"),
}


def _penalties(prefix: str, theirs: str) -> Codec:
    def read(java: Json) -> Json:
        found: Json = {}
        for entry in java.get(theirs) or ():
            if (kind := class_of(entry)) not in _PENALTIES:
                raise UnsupportedError(kind)
            ours, key = _PENALTIES[kind]
            value = read_number(entry[key])
            if (earlier := found.get(prefix + ours)) is not None:  # The same one twice adds up.
                amounts = value, getattr(earlier, "coefficient", earlier)
                alike = getattr(earlier, "apply_lr", None) == entry.get("applyLR")
                if not alike or any(isinstance(amount, train.Schedule) for amount in amounts):
                    raise UnsupportedError(f"{kind} twice")
                value = sum(amounts)
            decays = kind == "WeightDecay"
            found[prefix + ours] = (
                train.WeightDecay(value, apply_lr=entry["applyLR"]) if decays else value
            )
        return found

    def write(fields: Json) -> Json:
        entries = []
        for kind, (ours, key) in _PENALTIES.items():
            value, more = fields[prefix + ours], {}
            if isinstance(value, train.WeightDecay):
                value, more = value.coefficient, {"applyLR": value.apply_lr}
            if value:
                name = f"{LINALG}.learning.regularization.{kind}"
                entries.append({"@class": name, key: write_number(value), **more})
        return {theirs: entries}

    return Codec(read, write)


_NORMALIZATIONS: dict[str, tuple[type, Json]] = {
    "RenormalizeL2PerLayer": (train.Renormalize, {"per": "layer"}),
    "RenormalizeL2PerParamType": (train.Renormalize, {"per": "param"}),
    "ClipElementWiseAbsoluteValue": (train.ClipValue, {}),
    "ClipL2PerLayer": (train.ClipNorm, {"per": "layer"}),
    "ClipL2PerParamType": (train.ClipNorm, {"per": "param"}),
}
_THRESHOLD = "gradientNormalizationThreshold"


def _read_normalization(java: Json) -> Json:
    if (kind := java.get("gradientNormalization") or "None") == "None":
        return {}
    if kind not in _NORMALIZATIONS:
        raise UnsupportedError(f"gradientNormalization={kind}")
    cls, fields = _NORMALIZATIONS[kind]
    threshold = {} if cls is train.Renormalize else {"threshold": java.get(_THRESHOLD, 1.0)}
    return {"gradient_normalization": cls(**fields, **threshold)}


def _write_normalization(fields: Json) -> Json:
    ours = fields["gradient_normalization"]
    kinds = (
        kind
        for kind, (cls, own) in _NORMALIZATIONS.items()
        if type(ours) is cls and own.items() <= vars(ours).items()
    )
    return {
        "gradientNormalization": next(kinds, "None"),
        _THRESHOLD: getattr(ours, "threshold", 1.0),
    }


_CONSTRAINTS: dict[type, dict[str, str]] = {
    train.MaxNorm: {"max": "maxNorm", "axes": "dimensions"},
    train.MinMaxNorm: {"min": "min", "max": "max", "rate": "rate", "axes": "dimensions"},
    train.UnitNorm: {"axes": "dimensions"},
    train.NonNegative: {},
}


def _read_constraint(java: Json) -> Any:
    for cls, names in _CONSTRAINTS.items():
        if class_of(java) == f"{cls.__name__}Constraint" and java.get("epsilon", EPS) == EPS:
            fields = {ours: java[theirs] for ours, theirs in names.items() if ours != "axes"}
            axes = {"axes": java.get("dimensions") or ()} if "axes" in names else {}
            return cls(**fields, **axes, params=java["params"])
    raise UnsupportedError(class_of(java))


def _write_constraint(ours: train.Constraint) -> Json:
    fields = {theirs: getattr(ours, name) for name, theirs in _CONSTRAINTS[type(ours)].items()}
    name = f"{NN}.conf.constraint.{type(ours).__name__}Constraint"
    return {"@class": name, "params": ours.params, "epsilon": EPS, **fields}


UPDATER = field("updater", "iupdater", read_updater, write_updater)
UPDATED = (
    UPDATER,
    Codec(_read_normalization, _write_normalization),
    field(
        "constraints",
        "constraints",
        lambda found: [_read_constraint(java) for java in found or () if java["params"]] or None,
        lambda constraints: [*map(_write_constraint, constraints)] or None,
        absent=None,
    ),
)
REGULARIZED = (
    *UPDATED,
    _penalties("", "regularization"),
    _penalties("bias_", "regularizationBias"),
    Codec(_read_bias_updater, _write_bias_updater),
    field("bias_init", "biasInit", lambda x: None if x in (0, "NaN") else x, absent=None),
    WEIGHT_NOISE,
)
