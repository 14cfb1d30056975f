"""Networks with each setting of training."""

from samediff import nn, train
from tests.networks.parts import chain, graph

DECAYING = train.StepSchedule(0.1, 0.5, 2)

NETWORKS = {
    "normalized_gradients": chain(
        nn.VectorInput(4),
        nn.Dense(3, gradient_normalization=train.Renormalize(), bias_l1=0.01, bias_l2=DECAYING),
        nn.BatchNorm(gradient_normalization=train.ClipNorm(0.01)),
        nn.Dense(3, gradient_normalization=train.Renormalize(per="param"), l2=DECAYING),
        nn.Dense(4, gradient_normalization=train.ClipNorm(0.02, per="param"), bias_init=0.3),
        nn.Dense(3, gradient_normalization=False, bias_updater=train.Adam(0.05)),
        nn.Output(3, bias_weight_decay=0.2),
        updater=train.Nesterovs(0.05),
        bias_updater=train.Sgd(0.3),
        gradient_normalization=train.ClipValue(0.03),
    ),
    "constrained": chain(
        nn.ImageInput(4, 3, 2),
        nn.Conv2D(3, 2, constraints=train.MaxNorm(0.5, axes=(1, 2, 3))),
        nn.Dense(3, constraints=[train.UnitNorm(axes=0), train.NonNegative(params="biases")]),
        nn.Output(3),
        updater=train.Sgd(0.1),
        constraints=train.MinMaxNorm(0.8, 1.0, axes=1),
        reduction="sum",
        maximize=True,
    ),
    "frozen": chain(
        nn.VectorInput(4),
        nn.Dense(3, activation="tanh", dropout=nn.Dropout(rate=0.5), frozen=True),
        nn.BatchNorm(frozen=True),
        nn.Dense(3, activation="tanh"),
        nn.Dense(3, activation="tanh", frozen=True),
        nn.Output(3),
        l2=0.1,
    ),
    "frozen_graph": graph(
        {"x": nn.VectorInput(4)},
        {
            "a": (nn.Dense(4, frozen=True), "x"),
            "relu": (nn.Activation("relu", frozen=True), "a"),
            "sum": (nn.ElementWise(frozen=True), "a", "relu"),
            "side": (nn.Dense(2), "x"),
            "both": (nn.Merge(), "sum", "side"),
            "out": (nn.Output(2), "both"),
        },
    ),
}
QUICK = ["normalized_gradients"]
