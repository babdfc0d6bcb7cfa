# Tries the whole pipeline in under a minute. It is too short to learn much.
base: fast
generator:
  train_objects: 10
  validation_objects: 1
  test_objects: 1
shapenet:
  models_per_class: 6
image:
  size: 32
knowledge:
  max_parts: 32
model:
  channels: [8, 16]
  strides: [2, 2, 2]
  primary_width: 16
  key_width: 8
  part_width: 8
  class_width: 8
training:
  steps: 60
  images_per_batch: 32
  warmup_steps: 10
  shift: 2
  validate_every: 30
