"""From an image file's bytes to what the stems read, in TensorFlow ops that survive export."""
