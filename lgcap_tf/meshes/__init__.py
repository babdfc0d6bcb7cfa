"""3D models: reading them from files, and rendering their views."""
