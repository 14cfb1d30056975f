"""Losses, with the weights and reductions of DL4J."""

__all__: list[str] = []
