from itertools import combinations

import numpy as np

from tests.ops.case import Case, normal, uniform
from tests.ops.peer import f, torch

Y, P = 2 * normal(2, 3, 4)
BINARY = (Y > 0).astype(float)
CHANCES = uniform(0.05, 0.95, 3, 4)
COUNTS = uniform(2, 6, 3, 4).round()
CLASSES = np.array([2, 0, 3])
ONE = np.array(1.0)
ROWS = np.array([2, 0, 0.5])
COLUMN = ROWS[:, None]
EACH = uniform(0.5, 2, 3, 4) * (normal(3, 4) > -0.5)
MEAN = "MEAN_BY_NONZERO_WEIGHT_COUNT"


def mean(terms, weights):
    return (terms * weights).sum() / (weights != 0).expand_as(terms).sum()


def pairwise(labels, predictions, weights):
    errors = (predictions - labels).reshape(len(labels), -1)
    gaps = [(a - b) ** 2 for a, b in combinations(errors.T, 2)]
    return 2 * np.mean(gaps, 0) * weights.ravel()


def ctc(labels, logits, label_lengths, logit_lengths, blank=0):
    log_p = logits.log_softmax(-1).transpose(0, 1)
    return f.ctc_loss(log_p, labels, logit_lengths, label_lengths, blank, reduction="none")


CASES = [
    Case(
        "loss.absolute_difference",
        [Y, P, EACH],
        torch=lambda y, p, w: mean(f.l1_loss(p, y, reduction="none"), w),
        dl4j=("loss.absoluteDifference", Y, P, EACH),
    ),
    Case(
        "loss.mean_squared_error",
        [Y, P],
        torch=lambda y, p: f.mse_loss(p, y),
        dl4j=("loss.meanSquaredError", Y, P, ONE),
    ),
    Case(
        "loss.mean_squared_error",
        [Y, P, COLUMN],
        {"reduction": "mean_by_weight"},
        numpy=lambda y, p, w: np.average(((p - y) ** 2).mean(1), weights=w[:, 0]),
        dl4j=("loss.meanSquaredError", Y, P, COLUMN, "MEAN_BY_WEIGHT"),
    ),
    Case(
        "loss.huber_loss",
        [Y, P, EACH[:1]],
        {"delta": 1.5, "reduction": "sum"},
        torch=lambda y, p, w: (w * f.huber_loss(p, y, reduction="none", delta=1.5)).sum(),
        dl4j=("loss.huberLoss", Y, P, EACH[:1], "SUM", 1.5),
    ),
    Case(
        "loss.log_poisson",
        [COUNTS, P, EACH],
        torch=lambda y, p, w: mean(f.poisson_nll_loss(p, y, reduction="none"), w),
        dl4j=("loss.logPoisson", COUNTS, P, EACH, False),
    ),
    Case(
        "loss.log_poisson",
        [COUNTS, P],
        {"full": True, "reduction": "none"},
        torch=lambda y, p: f.poisson_nll_loss(p, y, full=True, reduction="none"),
        dl4j=("loss.logPoisson", COUNTS, P, ONE, "NONE", True),
    ),
    Case(
        "loss.cosine_distance",
        [Y, P, EACH[:1]],
        {"axis": 0},
        torch=lambda y, p, w: mean(1 - torch.linalg.vecdot(y, p, dim=0), w[0]),
        dl4j=("loss.cosineDistance", Y, P, EACH[:1], 0),
    ),
    Case(
        "loss.mean_pairwise_squared_error",
        [Y, P, COLUMN],
        numpy=lambda y, p, w: pairwise(y, p, w).sum() / 2,
        dl4j=("loss.meanPairwiseSquaredError", Y, P, COLUMN),
    ),
    Case(
        "loss.mean_pairwise_squared_error",
        [*normal(2, 3, 2, 4), COLUMN[..., None]],
        {"reduction": "none"},
        numpy=pairwise,
    ),
    Case("loss.l2_loss", [Y], numpy=lambda x: np.vdot(x, x) / 2, dl4j=("loss.l2Loss", Y)),
    Case(
        "loss.hinge_loss",
        [BINARY, P, COLUMN],
        torch=lambda y, p, w: mean((1 - torch.where(y == 1, p, -p)).relu(), w),
        dl4j=("loss.hingeLoss", BINARY, P, COLUMN),
        wrt=(1, 2),
    ),
    Case(
        "loss.log_loss",
        [BINARY, CHANCES],
        torch=lambda y, p: f.binary_cross_entropy(p, y),
        dl4j=("loss.logLoss", BINARY, CHANCES),
    ),
    Case(
        "loss.log_loss",
        [BINARY, CHANCES, EACH],
        {"eps": 0.1, "reduction": "none"},
        numpy=lambda y, p, w: -w * (y * np.log(p + 0.1) + (1 - y) * np.log(1.1 - p)),
        dl4j=("loss.logLoss", BINARY, CHANCES, EACH, "NONE", 0.1),
    ),
    Case(
        "loss.sigmoid_cross_entropy",
        [BINARY, P.round(), EACH],
        {"label_smoothing": 0.2},
        torch=lambda y, z, w: mean(
            f.binary_cross_entropy_with_logits(z, 0.8 * y + 0.1, reduction="none"), w
        ),
        dl4j=("loss.sigmoidCrossEntropy", BINARY, P.round(), EACH, MEAN, 0.2),
    ),
    Case(
        "loss.softmax_cross_entropy",
        [np.eye(4)[CLASSES], P, ROWS],
        {"label_smoothing": 0.2},
        torch=lambda y, z, w: mean(f.cross_entropy(z, y, reduction="none", label_smoothing=0.2), w),
        dl4j=("loss.softmaxCrossEntropy", np.eye(4)[CLASSES], P, ROWS, MEAN, 0.2),
    ),
    Case(
        "loss.softmax_cross_entropy",
        [uniform(0, 1, 2, 3, 4), normal(2, 3, 4)],
        {"axis": 1, "reduction": "none"},
        torch=lambda y, z: f.cross_entropy(z, y, reduction="none"),
    ),
    Case(
        "loss.sparse_softmax_cross_entropy",
        [CLASSES, P],
        {"reduction": "none"},
        torch=lambda y, z: f.cross_entropy(z, y, reduction="none"),
        dl4j=("loss.sparseSoftmaxCrossEntropy", P, CLASSES.astype(np.uint32)),
    ),
    Case(
        "loss.sparse_softmax_cross_entropy",
        [np.array([[1, 3, -100], [0, 2, 2]]), normal(2, 4, 3), np.array([[1, 1, 0], [1, 1, 1]])],
        {"axis": 1, "label_smoothing": 0.1},
        torch=lambda y, z, w: f.cross_entropy(z, y, label_smoothing=0.1),
    ),
    # Repeats, no step to spare, padding and no labels at all.
    Case(
        "loss.ctc_loss",
        [
            np.array([[1, 1, 3], [2, 2, 0], [3, 1, 2], [0, 0, 0]]),
            normal(4, 6, 5),
            np.array([3, 2, 3, 0]),
            np.array([6, 3, 5, 2]),
        ],
        {"reduction": "none"},
        torch=ctc,
    ),
    Case(
        "loss.ctc_loss",
        [np.array([[0, 1], [2, 2], [1, 0]]), normal(3, 5, 4), None, None, ROWS],
        {"blank": 3},
        torch=lambda y, z, _, __, w: mean(ctc(y, z, [2] * 3, [5] * 3, blank=3), w),
    ),
]
