"""Measuring renders against true views."""
