"""Times a training step beside PyTorch and Keras: `python -m benchmarks`."""
