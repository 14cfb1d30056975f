"""More names of `nn`."""

__all__: list[str] = []
