"""`samediff evaluate`."""

import samediff
from samediff.cli._arguments import Data, Label, ModelPath
from samediff.cli._console import say


def evaluate(model: ModelPath, data: Data, label: Label = None) -> None:
    """Compare MODEL's predictions with the labels in DATA."""
    from samediff.cli._model import Model

    judged = Model(samediff.load(model))
    say(judged.evaluate(judged.dataset(judged.read(data, label, labelled=True))))
