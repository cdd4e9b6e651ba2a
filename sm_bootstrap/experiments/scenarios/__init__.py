"""The published scenarios I to VI, run from configuration files."""
