"""Grade machine-learning notebooks as a careful teacher would."""
