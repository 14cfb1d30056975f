"""The ops of `samediff.ops.base`, a file for each family."""
