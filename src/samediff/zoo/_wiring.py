"""Writing a graph down layer by layer."""

from typing import Any

from samediff import nn
from samediff.config import Accepts, whole

RELU = nn.Activation("relu")

_IMAGES = Accepts("an nn.ImageInput", lambda v: isinstance(v, nn.ImageInput))


def images(given: nn.ImageInput | None, side: int, channels: int = 3) -> nn.ImageInput:
    """The user's input type, or else the architecture's usual one."""
    kind: nn.ImageInput = _IMAGES.check(
        nn.ImageInput(side, side, channels) if given is None else given, "`input`"
    )
    return kind


def checked(classes: int) -> int:
    return int(whole(1).check(classes, "`classes`"))


def for_relu(settings: dict[str, Any]) -> dict[str, Any]:
    """He's initialization, unless the user has chosen another."""
    return {"weight_init": "relu"} | settings


class Wiring:
    """Each layer reads the one before, unless it names its sources."""

    def __init__(self, kind: nn.InputType) -> None:
        self._kind, self.last = kind, "input"
        self._layers: dict[str, Any] = {}

    def add(self, name: str, layer: nn.Layer, *sources: str) -> str:
        self._layers[name] = (layer, *(sources or [self.last]))
        self.last = name
        return name

    def normalized(
        self, name: str, layer: nn.Layer, *sources: str, then: nn.Layer | None = RELU
    ) -> str:
        """Add a layer, batch norm and an activation."""
        self.add(name, layer, *sources)
        self.add(f"{name}_bn", nn.BatchNorm())
        return self.last if then is None else self.add(f"{name}_act", then)

    def class_means(self, classes: int, activation: str = "identity") -> None:
        """End with a map of scores for each class, and the softmax of their means."""
        self.add("scores", nn.Conv2D(checked(classes), 1, activation=activation))
        self.add("pool", nn.GlobalPool("avg"))
        self.add("output", nn.LossLayer(activation="softmax", loss="mcxent"))

    def network(self, settings: dict[str, Any]) -> nn.ComputationGraph:
        inputs = {"input": self._kind}
        return nn.ComputationGraph(inputs, self._layers, [self.last], **for_relu(settings))
