# Tries the whole pipeline in under a minute. It is too short to learn much.
base: fast
image:
  size: 64
  resnet_stage: 3
model:
  embedding_size: 16
  gru_units: 16
  fusion_width: 16
  capsules: 3
  capsule_width: 16
  head_width: 16
  head_hidden: 16
training:
  steps: 60
  images_per_batch: 16
  warmup_steps: 10
  validate_every: 30
