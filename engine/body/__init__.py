"""The skeleton and the body template."""
