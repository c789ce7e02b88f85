"""Fitting a rigged surface to frames."""
