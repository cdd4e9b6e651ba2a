"""The anchor map, and the conflicts that score how well a hypothesis folds a chain."""
