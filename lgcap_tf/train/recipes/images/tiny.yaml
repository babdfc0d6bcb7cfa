base: shapenet/tiny
training:
  mirror: false
