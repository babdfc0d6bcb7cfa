"""Generated data, in the same records that the readers give."""
