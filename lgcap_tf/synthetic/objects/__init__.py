"""3D objects of the 20 default categories, assembled from named parts."""
