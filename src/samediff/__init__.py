"""Deeplearning4j for Python."""
