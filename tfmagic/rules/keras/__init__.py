"""The fixed costs of Keras's methods, epochs, steps and models."""
