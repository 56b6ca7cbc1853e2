"""What is noted of a function and of a Keras call, which several instruments add to."""
