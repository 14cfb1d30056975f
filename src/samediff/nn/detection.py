"""The objects that a detector finds in images."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from samediff.config import number

SHARE = number("from 0 to 1", lambda v: 0 <= v <= 1)


@dataclass(frozen=True, kw_only=True)
class DetectedObject:
    """A box in the image `example` of a batch, measured in cells of the detector's grid."""

    example: int
    center_x: float
    center_y: float
    width: float
    height: float
    confidence: float
    class_probabilities: tuple[float, ...]

    @property
    def predicted_class(self) -> int:
        """The index of the most probable class."""
        return self.class_probabilities.index(max(self.class_probabilities))

    @property
    def top_left(self) -> tuple[float, float]:
        """The corner with the least x and y."""
        return self.center_x - self.width / 2, self.center_y - self.height / 2

    @property
    def bottom_right(self) -> tuple[float, float]:
        """The corner with the greatest x and y."""
        return self.center_x + self.width / 2, self.center_y + self.height / 2

    def iou(self, other: "DetectedObject") -> float:
        """The area that two boxes share, over the area that they cover."""
        starts = map(max, self.top_left, other.top_left)
        ends = map(min, self.bottom_right, other.bottom_right)
        across, down = (max(end - start, 0) for start, end in zip(starts, ends, strict=True))
        shared = across * down
        return shared and shared / (self.width * self.height + other.width * other.height - shared)


def non_max_suppression(
    objects: Iterable[DetectedObject], *, iou_threshold: float
) -> list[DetectedObject]:
    """Drop each object that overlaps a more confident one of its class and image by more than that.

    As in DL4J, they are judged in their order, and one that has been dropped drops no others.
    """
    limit = SHARE.check(iou_threshold, "`iou_threshold`")
    left = dict(enumerate(objects))
    groups = defaultdict(list)
    for index, found in left.items():
        groups[found.example, found.predicted_class].append(index)
    for group in groups.values():
        for index in group:
            found, rivals = left[index], (left[other] for other in group if other in left)
            if any(x.confidence > found.confidence and found.iou(x) > limit for x in rivals):
                del left[index]
    return list(left.values())
