"""Networks with several outputs each, which cover the output layers between them."""

import numpy as np

from samediff import DataSet, nn, train
from samediff.nn.labels import labels_type
from tests.networks.parts import EXAMPLES, STEPS, graph

PRIORS = [(1.0, 1.5), (2.0, 0.8)]
MIXTURE = nn.MixtureDensityLoss(mixtures=2, label_width=2)


def maps(last):
    # With the channels last, DL4J scores an image right only if the loss is a plain sum.
    pixels = "xent" if last else nn.Loss("mcxent", weights=(1, 2, 0.5))
    return graph(
        {
            "image": nn.ImageInput(3, 4, 2, channels_last=last),
            "volume": nn.VolumeInput(2, 3, 4, 2, channels_last=last),
        },
        {
            "classes": (nn.Conv2D(3, 1), "image"),
            "pixels": (nn.CnnLossLayer(loss=pixels), "classes"),
            "grid": (nn.Conv2D(2 * (5 + 3), 1), "image"),
            "boxes": (
                nn.Yolo2Output(PRIORS, lambda_coord=3, lambda_no_obj=0.3, class_loss="mcxent"),
                "grid",
            ),
            "tissues": (nn.Conv3D(3, 1), "volume"),
            "voxels": (nn.Cnn3DLossLayer(activation="softmax", loss="mse"), "tissues"),
        },
        ("pixels", "boxes", "voxels"),
        updater=train.Nesterovs(0.01),
    )


NETWORKS = {
    "heads": graph(
        {"steps": nn.SequenceInput(3)},
        {
            "row": (nn.GlobalPool("avg"), "steps"),
            "hidden": (nn.Dense(3, activation="tanh"), "row"),
            "centers": (nn.CenterLossOutput(2, alpha=0.6, lambda_=0.3), "hidden"),
            "values": (nn.Output(2, loss=nn.Loss("mae", weights=(1, 3))), "row"),
            "normal": (nn.OCNNOutput(3, activation="sigmoid", nu=0.3, initial_r=0.4), "row"),
            "scores": (nn.SimpleRnn(2), "steps"),
            "tags": (nn.RnnLossLayer(loss="sparse_mcxent"), "scores"),
        },
        ("centers", "values", "normal", "tags"),
        updater=train.Adam(0.01),
    ),
    "step_losses_channels_last": graph(
        {"steps": nn.SequenceInput(3, channels_last=True)},
        {
            "scores": (nn.Dense(2), "steps"),
            "tags": (nn.RnnLossLayer(), "scores"),
            "mixture": (nn.RnnOutput(8, loss=MIXTURE), "scores"),
        },
        ("tags", "mixture"),
    ),
    "maps": maps(False),
    "maps_channels_last": maps(True),
}
MASKED = ["heads"]
NATIVE_ONLY = ["step_losses_channels_last"]


def boxes(rng, examples, rows, columns, classes):
    """Labels for a detector, channels last, with an object in about half of the cells."""
    cells = np.stack(np.meshgrid(range(columns), range(rows)), axis=-1)
    centers = cells + rng.uniform(0.1, 0.9, (examples, *cells.shape))
    half = rng.uniform(0.2, 1.2, centers.shape)
    kinds = np.eye(classes)[rng.integers(classes, size=centers.shape[:-1])]
    labels = np.concatenate([centers - half, centers + half, kinds], axis=-1)
    return labels * rng.integers(2, size=(examples, rows, columns, 1))


def labels_for(node, rng, extents):
    layer, kind = node.layer, labels_type(node)
    last = getattr(kind, "channels_last", True)
    width = kind.shape[-1 if last else 0]
    if isinstance(layer, nn.Yolo2Output):
        labels = boxes(rng, EXAMPLES, *extents, width - 4)
    elif layer.classifies:
        count = node.output_type.shape[-1 if last else 0]
        indices = rng.integers(count, size=(EXAMPLES, *extents))
        labels = indices[..., None] if width == 1 else np.eye(count)[indices]
    else:
        labels = rng.normal(size=(EXAMPLES, *extents, width))
    return labels if last else np.moveaxis(labels, -1, 1)


def data(net, *, masked=False, shapes=None):
    """A batch for `net`. With `masked`, sequences are padded at their ends."""
    rng = np.random.default_rng(2)
    shapes = shapes or [[size or STEPS for size in kind.shape] for kind in net.inputs.values()]
    features = [rng.normal(size=(EXAMPLES, *shape)).astype(net.dtype) for shape in shapes]
    nodes = net._checker.features(DataSet(features)).nodes
    labels = [
        labels_for(node, rng, nn.inputs.extents(node.output_type)).astype(net.dtype)
        for node in map(nodes.get, net.outputs)
    ]
    if not masked:
        return DataSet(features, labels)
    steps = np.arange(STEPS) < np.array([[6], [1], [4], [3], [6]])
    rows = np.array([[1], [0], [1], [1], [0]])

    def mask(name, y):
        ignored_in_dl4j = nn.CenterLossOutput | nn.OCNNOutput | nn.Yolo2Output
        if isinstance(net.layers[name], ignored_in_dl4j):
            return np.ones_like(rows)
        return steps if y.ndim == 3 else rows

    features_masks = [steps if x.ndim == 3 else None for x in features]
    return DataSet(features, labels, features_masks, [*map(mask, net.outputs, labels)])


DATA = dict.fromkeys(NETWORKS, data)
