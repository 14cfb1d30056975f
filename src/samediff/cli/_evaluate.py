"""`samediff evaluate`."""

from samediff.cli._arguments import Data, Label, ModelPath
from samediff.cli._console import say


def evaluate(model: ModelPath, data: Data, label: Label = None) -> None:
    """Compare MODEL's predictions with the labels in DATA."""
    from samediff.cli._model import open_model

    judged = open_model(model)
    say(judged.evaluate(judged.dataset(judged.read(data, label, labelled=True))))
