"""The output layer of the YOLOv2 object detector."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

import numpy as np

from samediff import ops
from samediff.arrays import Array, as_array
from samediff.config import Accepts, NonNegative, number
from samediff.errors import DataError, ShapeError
from samediff.nn.detection import SHARE, DetectedObject, non_max_suppression
from samediff.nn.inputs import InputType, channels, with_channels
from samediff.nn.layers.base import Context, Params, layer
from samediff.nn.layers.output import Head
from samediff.nn.layers.spatial import Spatial
from samediff.nn.losses import ALoss, example_losses, is_row, kept, loss_function
from samediff.ops.table import Tensor

_SIZE = number("above 0", lambda v: v > 0)
_PAIR = Accepts("a width and a height", lambda v: is_row(v, _SIZE) and len(v) == 2)
_PRIORS = Accepts(
    "a list with a (width, height) above 0 for each box",
    lambda v: is_row(v, _PAIR),
    lambda v: tuple((float(width), float(height)) for width, height in v),
)


@layer("yolo2_output")
@dataclass(frozen=True)
class Yolo2Output(Head, Spatial):
    """Predicts a box for each of the `priors` in each cell of a grid. All lengths are in cells.

    Input and output have `5 + classes` channels for each box: the x and y of its center within the
    cell, its width and height, the confidence, and the classes. Labels have `4 + classes` channels.
    The cell that holds an object's center has its left, top, right and bottom edges and its one-hot
    class; other cells are 0.

    Attributes:
        priors: The width and height of each box before the network scales it.
        lambda_coord: The weight of `position_loss`, which scores centers and the roots of sizes.
        lambda_no_obj: The weight of the confidence of boxes that answer for no object.
    """

    priors: Annotated[tuple[tuple[float, float], ...], _PRIORS]
    _: KW_ONLY
    lambda_coord: NonNegative = 5.0
    lambda_no_obj: NonNegative = 0.5
    position_loss: ALoss = "l2"
    class_loss: ALoss = "l2"

    _axes = 2

    def output_type(self, x: InputType) -> InputType:
        self._extents(x)
        for name, size in {"position_loss": 2, "class_loss": self._classes(channels(x))}.items():
            if loss_function(getattr(self, name))._label_size(size) != size:
                raise ShapeError(f'Its `{name}` must take a label for each output. Use "l2".')
        return x

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        centers, sizes, confidence, logits = self._decode(x)
        boxes = ops.base.concat(centers, sizes, confidence, ops.nn.softmax(logits), axis=-1)
        return ops.base.concat(*(boxes[..., n, :] for n in range(len(self.priors))), axis=-1)

    def losses(
        self, params: Params, x: Tensor, labels: Tensor, *, ctx: Context, mask: Tensor = None
    ) -> Tensor:
        centers, sizes, confidence, logits = self._decode(x)
        labels = kept(labels, mask)[..., None, :] * ops.base.ones_like(confidence)
        low, high, classes = ops.base.split(labels, parts=(2, 2, -1), axis=-1)
        presence = ops.base.sum(classes, axis=-1, keepdims=True)
        iou = _iou(_cell_corners(confidence) + centers, sizes, low, high, presence)
        # Of the boxes in an object's cell, the one that fits it best answers for it.
        answers = ops.base.where(presence, ops.math.is_max(iou, axis=-2), False)

        def of_answers(loss: ALoss, wanted: Tensor, given: Tensor, activation: str) -> Tensor:
            return example_losses(loss, wanted, given, activation, ctx, answers)

        middle = (low + high) / 2
        roots = ops.math.sqrt(kept(high - low, answers)), ops.math.sqrt(kept(sizes, answers, 1))
        place = of_answers(self.position_loss, middle - ops.math.floor(middle), centers, "identity")
        place += of_answers(self.position_loss, *roots, "identity")
        doubt = ops.base.where(answers, (confidence - iou) ** 2, self.lambda_no_obj * confidence**2)
        kind = of_answers(self.class_loss, classes, logits, "softmax")
        by_box = self.lambda_coord * place + doubt[..., 0] + kind
        return ops.base.sum(kept(by_box, mask), axis=(1, 2, 3))

    def detect(
        self,
        output: Any,
        *,
        threshold: float = 0.5,
        iou_threshold: float | None = None,
        channels_last: bool = False,
    ) -> list[DetectedObject]:
        """The objects in this layer's output whose confidence is at least `threshold`.

        They are ordered by example, column, row and box. With an `iou_threshold`, they go through
        `non_max_suppression`.
        """
        threshold, grid = SHARE.check(threshold, "`threshold`"), as_array(output, "the output")
        if grid.ndim != 4:
            raise ShapeError(
                f"`detect` expected a batch of images, but got the shape {grid.shape}. Pass what "
                "the network's `output` returns."
            )
        grid = grid.transpose((0, 2, 1, 3) if channels_last else (0, 3, 2, 1))
        self._classes(grid.shape[-1], "Check `channels_last`.")
        boxes = np.stack(np.split(grid.astype(float), len(self.priors), axis=-1), axis=-2)
        objects = []
        for example, column, row, box in np.argwhere(boxes[..., 4] >= threshold).tolist():
            x, y, width, height, confidence, *classes = boxes[example, column, row, box].tolist()
            found = DetectedObject(
                example=example,
                center_x=column + x,
                center_y=row + y,
                width=width,
                height=height,
                confidence=confidence,
                class_probabilities=tuple(classes),
            )
            objects.append(found)
        if iou_threshold is None:
            return objects
        return non_max_suppression(objects, iou_threshold=iou_threshold)

    def _classes(
        self, size: int | None, fix: str = "Give the layer before it that many outputs."
    ) -> int | None:
        if size is None:
            return None
        per_box, rest = divmod(size, len(self.priors))
        if rest or per_box <= 5:
            raise ShapeError(
                f"With {len(self.priors)} priors, Yolo2Output needs {len(self.priors)} * "
                f"(5 + classes) channels, but got {size}. {fix}"
            )
        return per_box - 5

    def _decode(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Centers, sizes, confidence and logits, each `(batch, rows, columns, boxes, values)`."""
        boxes = ops.base.stack(*ops.base.split(x, parts=len(self.priors), axis=-1), axis=-2)
        centers, scales, confidence, logits = ops.base.split(boxes, parts=(2, 2, 1, -1), axis=-1)
        sizes = ops.math.exp(scales) * np.asarray(self.priors, x.dtype)
        return ops.nn.sigmoid(centers), sizes, ops.nn.sigmoid(confidence), logits

    def _labels_type(self, output: InputType) -> InputType:
        classes = self._classes(channels(output))
        return with_channels(output, classes and 4 + classes)


def check_boxes(labels: Array, title: str) -> None:
    """Raise if the channels-last labels of the layer `title` hold a box of negative size."""
    if (bad := labels[..., 2:4] < labels[..., :2]).any():
        example, row, column, _ = np.argwhere(bad)[0]
        raise DataError(
            f"{title} expected boxes as (left, top, right, bottom), but example {example} has "
            f"{labels[example, row, column, :4].tolist()} in row {row}, column {column}. Give "
            "two corners, and not a center and a size."
        )


def _cell_corners(like: Tensor) -> Tensor:
    """The column and the row of each box's cell."""
    ones = ops.base.ones_like(like)
    counts = (ops.base.cumsum(ones, axis=axis, exclusive=True) for axis in (2, 1))
    return ops.base.concat(*counts, axis=-1)


def _iou(centers: Tensor, sizes: Tensor, low: Tensor, high: Tensor, presence: Tensor) -> Tensor:
    """Intersection over union. As in DL4J, it is scaled by `presence`, the sum of the classes."""

    def area(sides: Tensor) -> Tensor:
        return sides[..., :1] * sides[..., 1:]

    starts = ops.math.maximum(centers - sizes / 2, low)
    ends = ops.math.minimum(centers + sizes / 2, high)
    shared = presence * area(ops.nn.relu(ends - starts))
    covered = presence * area(sizes) + area(high - low) - shared
    return presence * shared / ops.base.where(shared, covered, 1)
