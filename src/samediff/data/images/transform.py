"""Steps that change an image. They are data, and take their randomness from the loader's seed."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, ClassVar

from samediff.config import Accepts, Config, is_whole, number, registry
from samediff.data.images._canvas import Canvas

named = registry("image")


Side = Annotated[
    int, Accepts("a whole number from 1 to 8192", lambda v: is_whole(v, 1) and v <= 8192, int)
]


@dataclass(frozen=True, kw_only=True)
class ImageTransform(Config):
    """The base of the steps. One with a `probability` below 1 is skipped outside training."""

    probability: Annotated[float, number("from 0 to 1", lambda v: 0 <= v <= 1)] = 1.0

    counts_pixels: ClassVar[bool] = True
    """Whether the step would do something else to a smaller copy of the image."""

    def _apply(self, canvas: Canvas) -> None:
        random = canvas.random
        if self.probability == 1 or (random is not None and random.random() < self.probability):
            self._change(canvas)

    @abstractmethod
    def _change(self, canvas: Canvas) -> None: ...


Steps = Annotated[
    Sequence[ImageTransform],
    Accepts(
        "a list of image transforms",
        lambda v: isinstance(v, list | tuple) and all(isinstance(s, ImageTransform) for s in v),
        tuple,
    ),
]


@named("pipeline")
@dataclass(frozen=True)
class Pipeline(ImageTransform):
    """Steps as one. In training, `shuffle` puts them in a new order for every image."""

    steps: Steps
    _: KW_ONLY
    shuffle: bool = False

    def _change(self, canvas: Canvas) -> None:
        steps = list(self.steps)
        if self.shuffle and canvas.random is not None:
            canvas.random.shuffle(steps)
        for step in steps:
            step._apply(canvas)
