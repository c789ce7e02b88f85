"""`vcap bench`: how long each feature takes through each interface, and how much memory."""
