base: shapenet/fast
training:
  mirror: false  # among a user's classes, left and right may differ
