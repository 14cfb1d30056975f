"""A model behind HTTP, with concurrent requests batched. It needs `samediff[serve]`."""

from samediff.serve._server import ModelServer

__all__ = ["ModelServer"]
