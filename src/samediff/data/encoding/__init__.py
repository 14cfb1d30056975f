"""From a table's raw columns to a network's features and labels."""
