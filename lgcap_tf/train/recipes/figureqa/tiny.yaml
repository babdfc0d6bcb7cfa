# Tries the whole pipeline in under a minute. It is too short to learn.
base: fast
generator:
  train_figures: 200
  validation_figures: 50
model:
  embedding_size: 16
  gru_units: 16
  fusion_width: 16
  outline_width: 16
  layers: 2
  capsules: 3
  capsule_width: 8
  head_width: 16
  head_hidden: 16
training:
  steps: 60
  warmup_steps: 10
  validate_every: 30
  xla: auto
