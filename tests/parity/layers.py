"""Drawing one layer for an input of a given type."""

from samediff import nn
from samediff.nn.inputs import extents, flat_size
from tests.parity.settings import PLAIN_ACTIVATIONS

VECTORS, SEQUENCES, IMAGES, VOLUMES = RANKS = (1, 2, 3, 4)
LAYERS = {}
"""By name, the ranks of the examples that a layer takes, and a function of a `Draw` and a type."""
IDS = 5


def _add(cls, ranks, make):
    LAYERS[cls.__name__] = (ranks, lambda d, x: cls(**make(d, x)))


def _units(d):
    return {"n_out": d.pick(2, 3), "activation": d.activation()}


def _affine(d, x=None):
    return _units(d) | {"bias": d.chance(0.8)}


def _window(d, axes, dilates=True):
    padding = d.pick(0, "same", d.sizes(axes, 0, 1), "causal" if axes == 1 else 0)
    return {
        "kernel": d.sizes(axes, 2, 2, 3) if axes == 1 else d.sizes(axes, 1, 2, 2, 2, 3),
        "stride": d.sizes(axes, 1, 1, 2),
        "padding": padding,
        "dilation": d.sizes(axes, 1, 2) if dilates and d.chance(0.3) else 1,
        "strict": d.chance(0.1) and not isinstance(padding, str),
    }


def _edges(d, axes, *options):
    return tuple(d.sizes(2, *options) for _ in range(axes))


def _dense(d, x):
    normed = {"layer_norm": True, "gain_init": 0.8, "n_out": 3} if d.chance(0.25) else {}
    return _affine(d) | normed


def _variational(d, x):
    return _units(d) | {
        "encoder": d.pick([3], [3, 2]),
        "decoder": [2],
        "latent_activation": d.pick("identity", "tanh"),
        "distribution": d.pick(nn.GaussianReconstruction(), nn.BernoulliReconstruction()),
    }


def _batch_norm(d, x):
    starts = {"gamma_init": 1.2, "beta_init": 0.3} if d.chance(0.5) else {}
    fields = {"decay": d.pick(0.9, 0.6), "eps": d.pick(1e-5, 1e-2), "log_std": d.chance(0.5)}
    return fields | starts | {"lock_gamma_beta": d.chance(0.2)}


def _global_pool(d, x):
    mode, rank = d.pick("max", "avg", "sum", "pnorm"), len(x.shape)
    over = d.pick("height", "width", ("channels", "width")) if rank > 2 else "features"
    return {
        "mode": mode,
        "p": d.pick(2, 3) if mode == "pnorm" else None,
        "over": over if d.chance(0.2) else None,
        "keepdims": d.chance(0.2),
    }


def _lstm(d, x):
    gates = d.pick("sigmoid", "sigmoid", "hardsigmoid", "softsign")
    return _units(d) | {"gate_activation": gates, "forget_bias": d.pick(1.0, 0.4)}


def _heads(d, x=None):
    if d.chance(0.25):
        return {}
    return {"n_out": d.pick(2, 4), "heads": d.pick(1, 2), "head_size": d.pick(None, 3)}


def recurrent(d, x):
    return LAYERS[d.pick("LSTM", "GravesLSTM", "SimpleRnn", "SimpleRnn")][1](d, x)


def _wrapped(d, x, *others):
    return {"layer": LAYERS[d.pick(*others)][1](d, x) if d.chance(0.3) else recurrent(d, x)}


def _reshape(d, x):
    size, shape = flat_size(x), []
    for _ in range(d.pick(1, 2, 3)):
        shape.append(d.choice([n for n in range(1, 5) if size % n == 0][-2:]))
        size //= shape[-1]
    return {"shape": (*shape, size)}


def _local(d, axes):
    return _window(d, axes, False) | _affine(d) | {"activation": d.choice(PLAIN_ACTIVATIONS)}


def _primary_capsules(d, x):
    leak = {"relu": True, "leak": d.pick(0.0, 0.2)} if d.chance(0.5) else {}
    return _window(d, 2) | leak | {"dimensions": 2, "channels": d.pick(1, 2), "bias": d.chance(0.7)}


def _depthwise(d, x):
    fields = _affine(d) | _window(d, 2) | {"multiplier": d.pick(1, 2)}
    return {name: value for name, value in fields.items() if name != "n_out"}


def _along_space(name, make):
    for axes in (1, 2, 3):
        if cls := getattr(nn, f"{name}{axes}D", None):
            _add(cls, [axes + 1], lambda d, x, axes=axes: make(d, axes))


_along_space("Conv", lambda d, axes: _affine(d) | _window(d, axes))
_along_space("Deconv", lambda d, axes: _affine(d) | _window(d, axes))
_along_space("SeparableConv", lambda d, _: _depthwise(d, None) | {"n_out": d.pick(2, 3)})
_along_space("DepthwiseConv", _depthwise)
_along_space("LocallyConnected", _local)
_along_space("MaxPool", _window)
_along_space("AvgPool", lambda d, axes: _window(d, axes) | {"count_padding": d.chance(0.5)})
_along_space("PNormPool", lambda d, axes: _window(d, axes) | {"p": d.pick(2, 3)})
_along_space("Upsampling", lambda d, axes: {"size": (2,) if axes == 1 else d.sizes(axes, 1, 2)})
_along_space("ZeroPadding", lambda d, axes: {"padding": _edges(d, axes, 0, 1)})
_along_space("Cropping", lambda d, axes: {"cropping": _edges(d, axes, 0, 1)})

_add(nn.Dense, RANKS, _dense)
_add(nn.ElementWiseMultiplication, RANKS[:3], lambda d, x: {"activation": d.activation()})
_add(nn.AutoEncoder, RANKS[:3], lambda d, x: _units(d) | {"corruption": 0.2, "loss": "mse"})
_add(nn.VariationalAutoencoder, RANKS[:3], _variational)
_add(nn.Activation, RANKS, lambda d, x: {"activation": d.activation()})
_add(
    nn.PReLU,
    RANKS,
    lambda d, x: {"shared_axes": [n + 1 for n in range(len(x.shape)) if d.chance(0.3)]},
)
_add(nn.BatchNorm, RANKS[:3], _batch_norm)
_add(nn.GlobalPool, RANKS[1:], _global_pool)
_add(nn.SpaceToDepth, [IMAGES], lambda d, x: {"block": 2})
_add(
    nn.SpaceToBatch,
    [IMAGES],
    lambda d, x: {"block": (2, 2), "padding": [(n % 2, 0) for n in extents(x)]},
)
_add(nn.LocalResponseNorm, [IMAGES], lambda d, x: {"n": d.pick(2, 3, 5), "k": 1.5, "alpha": 0.1})
_add(nn.PrimaryCapsules, [IMAGES], _primary_capsules)
_add(
    nn.Capsule,
    [SEQUENCES],
    lambda d, x: {"capsules": 2, "dimensions": 3, "routings": d.pick(1, 2), "bias": d.chance(0.5)},
)
_add(nn.CapsuleStrength, [SEQUENCES], lambda d, x: {})

for _cls in (nn.LSTM, nn.GravesLSTM, nn.GravesBidirectionalLSTM):
    _add(_cls, [SEQUENCES], _lstm)
_add(nn.SimpleRnn, [SEQUENCES], lambda d, x: _units(d))
_add(
    nn.Bidirectional,
    [SEQUENCES],
    lambda d, x: {"layer": recurrent(d, x), "mode": d.pick("concat", "add", "product", "average")},
)
_add(nn.LastTimeStep, [SEQUENCES], lambda d, x: _wrapped(d, x, "Bidirectional", "MaskZero"))
_add(nn.MaskZero, [SEQUENCES], lambda d, x: _wrapped(d, x, "Bidirectional", "Conv1D"))
_add(nn.TimeDistributed, [SEQUENCES], lambda d, x: {"layer": nn.Dense(**_dense(d, x))})
_add(nn.MaskLayer, [SEQUENCES], lambda d, x: {})
_add(nn.RepeatVector, [VECTORS], lambda d, x: {"n": 3, "channels_last": d.chance(0.3)})
_add(nn.SelfAttention, [SEQUENCES], _heads)
_add(
    nn.RecurrentAttention,
    [SEQUENCES],
    lambda d, x: _heads(d) | {"activation": d.choice(PLAIN_ACTIVATIONS), "bias": d.chance(0.8)},
)
LAYERS["noise"] = (RANKS, lambda d, x: d.noise())

_add(nn.Flatten, RANKS[1:], lambda d, x: {})
_add(nn.Reshape, RANKS, _reshape)
_add(nn.Permute, RANKS[1:], lambda d, x: {"axes": d.sample(RANKS[: len(x.shape)], len(x.shape))})


def attention(d):
    return nn.Attention(**_heads(d))


def keeping_rank(d, x, n_out, recurs):
    """A plain layer with weights, through which the gradient of those after it shows."""
    units, axes = _units(d) | ({"n_out": n_out} if n_out else {}), len(x.shape) - 1
    if axes < 2:
        return (nn.SimpleRnn if axes and recurs and d.chance(0.6) else nn.Dense)(**units)
    return (nn.Conv2D, nn.Conv3D)[axes - 2](kernel=1, **units)


_FITTING = {
    "mcxent": ("softmax", "softmax", "sigmoid"),
    "negativeloglikelihood": ("softmax",),
    "sparse_mcxent": ("softmax",),
    "xent": ("sigmoid",),
    "kld": ("softmax", "sigmoid"),
    "msle": ("softplus", "sigmoid"),
    "poisson": ("softplus", "sigmoid"),
    "fmeasure": ("softmax",),
    "mixture": ("identity", "tanh"),
    "multilabel": ("sigmoid", "identity"),
}
_WEIGHED = ("mcxent", "negativeloglikelihood", "sparse_mcxent", "xent", "mse", "l2", "mae", "l1")
_WEIGHED += ("mape", "msle")
LOSSES = (
    *_FITTING,
    *("mse", "l2", "mae", "l1", "mape", "hinge", "squared_hinge"),
    *("wasserstein", "cosine_proximity"),
)


def scoring(d, width=None):
    """A number of outputs, `width` if the loss allows it, and an activation and a loss for them."""
    name = d.named(LOSSES)
    width = {"fmeasure": 2, "mixture": 6}.get(name, width or d.pick(2, 3))
    activation = d.choice(_FITTING[name]) if name in _FITTING else d.activation()
    loss = name
    if name == "mixture":
        loss = nn.MixtureDensityLoss(mixtures=2, label_width=1)
    elif name == "fmeasure" and d.chance(0.5):
        loss = nn.FMeasureLoss(beta=2.0)
    elif name in _WEIGHED and d.chance(0.35):
        loss = nn.Loss(name, weights=[0.5 + n for n in range(width)])
    elif name in ("mcxent", "xent") and d.chance(0.2):
        loss = nn.Loss(name, clip_eps=1e-3)
    return width, {"activation": activation, "loss": loss}
