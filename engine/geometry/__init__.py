"""Rasterising, skinning and mesh operations."""
