import numpy as np
from scipy.special import expit

from tests.ops.case import Case, normal, uniform
from tests.ops.peer import f, torch

X, DY = 4 * normal(2, 3, 4, 5)
MASK = np.array([[1, 1, 0, 1, 0], [0, 1, 1, 1, 1], [1, 0, 0, 0, 0]])
ROWS = uniform(0.5, 2, 4, 4)
W, B = normal(5, 2), normal(2)


def activation(name, reference, dl4j_name=None):
    return Case(f"nn.{name}", [X], torch=reference, dl4j=(f"nn.{dl4j_name or name}", X))


def slope(function, x, dy=None):
    """PyTorch's own derivative, which can be differentiated again."""
    x = x if x.requires_grad else x.clone().requires_grad_()
    dy = torch.ones_like(x) if dy is None else dy
    return torch.autograd.grad(function(x), x, dy, create_graph=True)[0]


def batch_norm_training(x, gamma, beta):
    y = f.batch_norm(x, None, None, gamma, beta, training=True, eps=0.1)
    return y, x.mean((0, 2)), x.var((0, 2), correction=0)


def keeps_four_fifths(y):
    assert set(np.unique(y)) == {0, 2.5}
    assert abs(np.mean(y > 0) - 0.8) < 0.015


ACTIVATIONS = [
    Case("nn.relu", [X.round()], torch=lambda x: f.relu(x)),
    Case("nn.relu", [X], {"cutoff": 0.5}, torch=lambda x: x.clamp(0.5), dl4j=("nn.relu", X, 0.5)),
    Case("nn.relu6", [X], torch=lambda x: f.relu6(x)),
    Case("nn.relu6", [X], {"cutoff": -1}, torch=lambda x: x.clamp(-1, 6), dl4j=("nn.relu6", X, -1)),
    activation("crelu", lambda x: torch.cat([x, -x], -1).relu(), "cReLU"),
    Case(
        "nn.leaky_relu",
        [X],
        {"alpha": 0.2},
        torch=lambda x: f.leaky_relu(x, 0.2),
        dl4j=("nn.leakyRelu", X, 0.2),
    ),
    Case(
        "nn.prelu",
        [X, ROWS[0]],
        {"shared_axes": 2},
        torch=lambda x, alpha: f.prelu(x, alpha),
        dl4j=("nn.prelu", X, ROWS[0], [2]),
    ),
    Case("nn.prelu", [X, normal(4, 5)], numpy=lambda x, alpha: np.where(x > 0, x, alpha * x)),
    Case("nn.elu", [X], {"alpha": 0.5}, torch=lambda x: f.elu(x, 0.5)),
    activation("selu", lambda x: f.selu(x)),
    activation("sigmoid", lambda x: x.sigmoid()),
    activation("log_sigmoid", lambda x: f.logsigmoid(x), "logSigmoid"),
    activation("hard_sigmoid", lambda x: (0.2 * x + 0.5).clamp(0, 1), "hardSigmoid"),
    activation("tanh", lambda x: x.tanh()),
    activation("hard_tanh", lambda x: f.hardtanh(x), "hardTanh"),
    activation("softplus", lambda x: f.softplus(x)),
    activation("softsign", lambda x: f.softsign(x)),
    activation("swish", lambda x: f.silu(x)),
    Case("nn.gelu", [X], numpy=lambda x: x * expit(1.702 * x), dl4j=("nn.gelu", X)),
    Case(
        "nn.precise_gelu",
        [X],
        numpy=lambda x: x * expit(np.sqrt(8 / np.pi) * (x + 0.044715**3 * x**3)),
        dl4j=("nn.preciseGelu", X),
    ),
    Case("nn.exact_gelu", [X], torch=lambda x: f.gelu(x)),
    Case("nn.tanh_gelu", [X], torch=lambda x: f.gelu(x, approximate="tanh")),
    Case("nn.softmax", [X], {"axis": 1}, torch=lambda x: x.softmax(1), dl4j=("nn.softmax", X, 1)),
    activation("log_softmax", lambda x: x.log_softmax(-1), "logSoftmax"),
]

DERIVATIVES = [
    Case(
        "nn.hard_tanh_derivative",
        [np.array([-2, -1, 0, 1, 1.5])],
        numpy=lambda x: np.array([0.0, 1, 1, 1, 0]),
        dl4j=("nn.hardTanhDerivative", np.array([-2, -1, 0, 1, 1.5])),
    ),
    Case(
        "nn.leaky_relu_derivative",
        [np.array([-2.0, 0, 3])],
        {"alpha": 0.2},
        numpy=lambda x: np.array([0.2, 1, 1]),
        dl4j=("nn.leakyReluDerivative", np.array([-2.0, 0, 3]), 0.2),
    ),
    activation("softsign_derivative", lambda x: slope(f.softsign, x), "softsignDerivative"),
    Case(
        "nn.sigmoid_derivative",
        [X, DY],
        torch=lambda x, dy: slope(torch.sigmoid, x, dy),
        dl4j=("nn.sigmoidDerivative", X, DY),
    ),
    Case(
        "nn.softmax_derivative",
        [X, DY],
        {"axis": 1},
        torch=lambda x, dy: slope(lambda x: x.softmax(1), x, dy),
        dl4j=("nn.softmaxDerivative", X, DY, 1),
    ),
]

LAYERS = [
    Case(
        "nn.bias_add",
        [X, ROWS[0]],
        numpy=lambda x, b: x + b[:, None],
        dl4j=("nn.biasAdd", X, ROWS[0], True),
    ),
    Case("nn.linear", [X, W, B[None]], torch=lambda x, w, b: f.linear(x, w.T, b[0])),
    Case(
        "nn.relu_layer",
        [X[0], W, B],
        torch=lambda x, w, b: f.linear(x, w.T, b).relu(),
        dl4j=("nn.reluLayer", X[0], W, B),
    ),
    Case("nn.dropout", [np.full(10_000, 2.0), 7], {"keep": 0.8}, check=keeps_four_fifths),
    Case("nn.dropout", [X], {"rate": 0.5, "training": False}, numpy=lambda x: x),
    Case(
        "nn.batch_norm",
        [X, *ROWS],
        {"eps": 0.1},
        torch=lambda x, m, v, g, b: ((x.mT - m) / (v + 0.1).sqrt() * g + b).mT,
        dl4j=("nn.batchNorm", X, *ROWS, 0.1, [1]),
    ),
    Case(
        "nn.batch_norm",
        [X, *uniform(0.5, 2, 4, 5, 4)],
        {"axis": (2, 1), "eps": 0},
        numpy=lambda x, m, v, g, b: (x - m.T) / np.sqrt(v.T) * g.T + b.T,
    ),
    Case("nn.batch_norm_training", [X, *ROWS[:2]], {"eps": 0.1}, torch=batch_norm_training),
    Case(
        "nn.layer_norm",
        [X, *normal(2, 4, 5)],
        {"axis": (1, 2)},
        torch=lambda x, gain, bias: f.layer_norm(x, (4, 5), gain, bias),
    ),
    Case(
        "nn.layer_norm",
        [X, *ROWS[:2]],
        {"axis": 1, "eps": 0},
        torch=lambda x, gain, bias: f.layer_norm(x.mT, (4,), gain, bias, eps=0).mT,
        dl4j=("nn.layerNorm", X, *ROWS[:2], True, [1]),
    ),
    Case(
        "nn.layer_norm",
        [X, normal(5)],
        {"axis": (1, 2), "eps": 0},
        torch=lambda x, gain: f.layer_norm(x, (4, 5), eps=0) * gain,
        dl4j=("nn.layerNorm", X, normal(5), False, [1, 2]),
    ),
    # Rounding makes ties, in which PyTorch too takes the first.
    Case(
        "nn.global_pool",
        [(X / 4).round(), MASK],
        {"mode": "max"},
        torch=lambda x, mask: x.masked_fill(mask[:, None] == 0, -np.inf).max(2).values,
    ),
]

Q, K, V = normal(3, 4, 2), normal(3, 4, 5), normal(3, 6, 5)
PROJECTIONS = [normal(2, 3, 4), normal(2, 3, 4, seed=1), normal(2, 3, 6), normal(6, 7)]


def attend(q, k, v, visible=None, **settings):
    return f.scaled_dot_product_attention(q, k, v, visible, **settings)


def multi_head(q, k, v, wq, wk, wv, wo, visible=None, **settings):
    heads = [
        attend(q @ a.T, k @ b.T, v @ c.T, visible, **settings)
        for a, b, c in zip(wq, wk, wv, strict=True)
    ]
    return torch.cat(heads, -1) @ wo


ATTENTION = [
    Case(
        "nn.dot_product_attention",
        [Q, K, V, MASK],
        torch=lambda q, k, v, mask: attend(q.mT, k.mT, v.mT, mask[:, None] != 0).mT,
        dl4j=("nn.dotProductAttention", Q, K, V, MASK.astype(float), True),
    ),
    # Two queries on five keys are steps 3 and 4. The mask is for each query.
    Case(
        "nn.dot_product_attention",
        [
            normal(3, 3, 2, 4),
            normal(3, 3, 5, 4),
            normal(3, 3, 5, 6),
            np.stack([MASK, MASK[::-1]], 1),
        ],
        {"scaled": False, "causal": True, "channels_last": True},
        torch=lambda q, k, v, mask: attend(q, k, v, mask[:, None].tril(3) != 0, scale=1),
    ),
    Case(
        "nn.multi_head_dot_product_attention",
        [Q, K, V, *PROJECTIONS, MASK],
        torch=lambda q, k, v, *rest: (
            multi_head(q.mT, k.mT, v.mT, *rest[:4], rest[4][:, None] != 0).mT
        ),
        dl4j=("nn.multiHeadDotProductAttention", Q, K, V, *PROJECTIONS, MASK.astype(float), True),
    ),
    Case(
        "nn.multi_head_dot_product_attention",
        [*normal(2, 3, 5, 4), normal(3, 5, 6), *PROJECTIONS],
        {"causal": True, "channels_last": True},
        torch=lambda *tensors: multi_head(*tensors, is_causal=True),
    ),
]

CASES = ACTIVATIONS + DERIVATIVES + LAYERS + ATTENTION
