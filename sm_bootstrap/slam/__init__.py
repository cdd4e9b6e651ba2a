"""Mapping and localising with a range scanner, whose geometry a calibration has found."""
