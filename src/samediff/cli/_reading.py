"""From any DATA to examples for a trained model, a part at a time."""

from collections.abc import Iterator

from samediff import DataSet
from samediff.cli import _images
from samediff.cli._console import note
from samediff.cli._data import ARRAYS, IMAGES, Data
from samediff.cli._examples import read_examples
from samediff.cli._model import Model


def parts(model: Model, data: Data, *, labelled: bool) -> Iterator[DataSet]:
    """The examples in the network's shapes and their own units. Of an `.npz`, those for testing."""
    if data.kind == IMAGES:
        folder = _images.open_folder(data, _images.loader_of(model), shuffle=False, augment=False)
        return iter(_images.labelled(folder, model, data))
    if data.kind == ARRAYS:
        *others, examples = read_examples(data.paths[0], data.label, labelled=labelled)
        if others:
            note(f"Using the test examples of {data.paths[0]}.")
        return iter([model.dataset(examples)])
    from samediff.cli._tables import Reader

    return Reader(model, data, labelled=labelled).parts(remarks=True)
