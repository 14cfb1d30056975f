"""Times training and prediction beside PyTorch, Keras, DL4J and ONNX Runtime."""
