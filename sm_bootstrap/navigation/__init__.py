"""Using a calibrated chain: drift correction, localisation and planning."""
