"""The ops of `samediff.ops.math`, a file for each family."""
