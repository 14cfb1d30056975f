"""`samediff evaluate`."""

from samediff.cli._arguments import DayFirst, Decimal, Header, Label, ModelPath, Paths
from samediff.cli._console import say


def evaluate(
    model: ModelPath,
    data: Paths,
    label: Label = None,
    day_first: DayFirst = None,
    decimal: Decimal = None,
    header: Header = None,
) -> None:
    """Compare MODEL's predictions with the labels in DATA."""
    from samediff.cli._data import Data
    from samediff.cli._model import open_model
    from samediff.cli._reading import parts

    judged = open_model(model)
    say(
        judged.evaluate(parts(judged, Data(data, label, day_first, decimal, header), labelled=True))
    )
