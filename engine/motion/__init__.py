"""Skeletal motion and its files."""
