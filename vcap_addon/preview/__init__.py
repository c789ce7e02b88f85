"""What the viewport shows from the engine: the neural picture and the live points."""
