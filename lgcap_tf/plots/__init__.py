"""Pictures of training curves and of routing."""
