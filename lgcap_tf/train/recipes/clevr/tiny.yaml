# Tries the whole pipeline in under a minute. It is too short to learn.
base: fast
generator:
  train_scenes: 60
  validation_scenes: 10
  questions_per_scene: 10
  scenes_per_question: 2
  scene_width: 48
image:
  size: 96
  height: 64
model:
  embedding_size: 16
  gru_units: 16
  fusion_width: 16
  layers: 2
  capsules: 3
  capsule_width: 16
  head_width: 16
  head_hidden: 16
training:
  steps: 60
  images_per_batch: 8
  group_images: 4
  questions_per_image: 4
  length_bands: []
  warmup_steps: 10
  validate_every: 30
  xla: auto
