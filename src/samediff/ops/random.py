"""Random draws."""

__all__: list[str] = []
