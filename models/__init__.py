"""Network definitions, trained weights and the body template."""
