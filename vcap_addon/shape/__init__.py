"""Shape models and the figures that they animate."""
