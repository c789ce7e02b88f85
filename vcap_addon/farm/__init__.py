"""Getting a scene ready for other machines."""
