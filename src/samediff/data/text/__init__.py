"""Tokenizers, which a model file holds. `samediff.text` exports them."""
