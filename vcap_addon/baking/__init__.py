"""Making a scene render natively: neural pictures on a shell, which only the camera sees."""
