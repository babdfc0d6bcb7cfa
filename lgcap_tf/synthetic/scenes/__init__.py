"""Generated CLEVR: 3D scenes, and compositional questions about them."""
