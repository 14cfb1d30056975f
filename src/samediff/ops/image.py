"""Resizing, cropping and colour."""

__all__: list[str] = []
