"""Pretrained models for the tests."""

import pytest

from samediff.errors import FileError
from samediff.hub import hub_file


def downloaded(repository, name):
    pytest.importorskip("huggingface_hub")
    try:
        return hub_file(repository, name)
    except FileError as error:
        pytest.skip(f"needs the Hugging Face hub: {error}")
