"""The backbones and their losses: tensors in, tensors out."""
