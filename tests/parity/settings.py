"""Drawing the settings that many layers share."""

import random
from hashlib import blake2b

from samediff import nn, train

ACTIVATIONS = (
    *("identity", "cube", "elu", "elu(0.6)", "gelu", "precise_gelu", "hardsigmoid", "hardtanh"),
    *("leakyrelu", "leakyrelu(0.2)", "mish", "rationaltanh", "rectifiedtanh", "relu", "relu6"),
    *("relu(max=0.7)", "relu(threshold=0.2, negative_slope=0.1)", "rrelu", "selu", "sigmoid"),
    *("softmax", "softplus", "softsign", "swish", "tanh", "thresholdedrelu(0.3)"),
)
PLAIN_ACTIVATIONS = ("identity", "cube", "elu", "gelu", "hardtanh", "relu")
PLAIN_ACTIVATIONS += ("sigmoid", "softplus", "softsign", "tanh")
"""Those of the layers that DL4J builds on SameDiff."""


class Draw(random.Random):
    def pick(self, *options):
        return self.choice(options)

    def named(self, names):
        """One of the names. A further name changes only the draws that it wins."""
        salt = self.randbytes(8)
        return max(names, key=lambda name: blake2b(name.encode(), salt=salt).digest())

    def chance(self, probability):
        return self.random() < probability

    def number(self, low, high):
        return round(self.uniform(low, high), 4)

    def sizes(self, count, *options):
        return tuple(self.choice(options) for _ in range(count))

    def activation(self):
        return self.named(ACTIVATIONS) if self.chance(0.7) else "tanh"

    def schedule(self, start):
        by = {"by": self.pick("iteration", "iteration", "epoch")}
        annealing = {"annealing": self.pick(0, 2), "annealing_decay": 0.5}
        return self.pick(
            train.FixedSchedule(start),
            train.MapSchedule({0: start, 1: start * 0.8, 3: start / 2}, **by),
            train.ExponentialSchedule(start, 0.9, **by),
            train.StepSchedule(start, 0.5, self.pick(1, 3), **by),
            train.InverseSchedule(start, 0.3, 1.5, **by),
            train.SigmoidSchedule(start, 0.7, 3, **by),
            train.PolySchedule(start, -1.5, self.pick(4, 9), **by),
            train.CycleSchedule(start / 2, start, self.pick(4, 7), **annealing, **by),
        )

    def rate(self, low, high, scheduled=0.3):
        value = self.number(low, high)
        return self.schedule(value) if self.chance(scheduled) else value

    def updater(self):
        lr, eps = self.rate(0.005, 0.05), self.pick(1e-8, 1e-3)
        betas = {"beta1": self.pick(0.9, 0.7), "beta2": self.pick(0.999, 0.9)}
        return self.pick(
            *[train.Sgd(lr), train.Nesterovs(lr, momentum=self.rate(0.5, 0.9))] * 2,
            *(cls(lr, **betas, eps=eps) for cls in (train.Adam, train.AMSGrad, train.Nadam)),
            train.AdaMax(lr, **betas),
            train.AdaGrad(lr, eps=eps),
            train.RmsProp(lr, decay=self.pick(0.95, 0.8), eps=eps),
            train.AdaDelta(rho=self.pick(0.95, 0.8), eps=eps),
            train.NoOp() if self.chance(0.4) else train.Sgd(lr),
        )

    def normalization(self):
        per, threshold = self.pick("layer", "param"), self.number(0.05, 0.8)
        return self.pick(
            train.Renormalize(per=per),
            train.ClipNorm(threshold, per=per),
            train.ClipValue(threshold),
        )

    def constraint(self):
        params = self.pick("weights", "weights", "biases", "all")
        where = {"axes": self.pick(0, 1) if params == "weights" else 0, "params": params}
        return self.pick(
            train.MaxNorm(0.5, **where),
            train.MinMaxNorm(0.4, 0.7, rate=self.pick(1.0, 0.6), **where),
            train.UnitNorm(**where),
            train.NonNegative(params=params),
        )

    def noise(self):
        keep = self.rate(0.6, 0.9, scheduled=0.15)
        return self.pick(
            nn.Dropout(keep=keep),
            nn.SpatialDropout(keep=keep),
            nn.AlphaDropout(keep=keep),
            nn.GaussianDropout(rate=self.rate(0.1, 0.3, scheduled=0.15)),
            nn.GaussianNoise(self.rate(0.1, 0.3, scheduled=0.15)),
        )

    def weight_noise(self):
        spread = nn.NormalDistribution(0, 0.1)
        return self.pick(
            nn.DropConnect(keep=0.8), nn.WeightNoise(spread, additive=self.chance(0.5))
        )

    def training(self, often):
        """Some settings of training, for a layer or a network. `often` scales their chances."""
        options = {
            "updater": (0.5, self.updater),
            "bias_updater": (0.15, self.updater),
            "gradient_normalization": (0.2, self.normalization),
            "constraints": (0.15, lambda: [self.constraint()]),
            "weight_noise": (0.015, self.weight_noise),
        }
        for prefix, chance in (("", 0.2), ("bias_", 0.1)):
            options[f"{prefix}l1"] = (chance, lambda: self.number(0.01, 0.1))
            if self.chance(0.5):  # DL4J's builders keep only one of the two.
                options[f"{prefix}l2"] = (2 * chance, lambda: self.number(0.01, 0.1))
            else:
                options[f"{prefix}weight_decay"] = (2 * chance, self._decay)
        return {name: make() for name, (p, make) in options.items() if self.chance(p * often)}

    def _decay(self):
        return train.WeightDecay(self.number(0.01, 0.1), apply_lr=self.chance(0.6))
