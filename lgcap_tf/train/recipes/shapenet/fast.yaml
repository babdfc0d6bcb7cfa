# Made for a CPU. docs/results.md gives its time and score, and docs/classifier.md where it departs from the paper.
generator:
  train_objects: 500
  train_views: 2
  validation_objects: 8
  test_objects: 25
  seed: 0
shapenet:
  categories: default
  models_per_class: 300
  source: auto
image:
  size: 64
knowledge:
  vectors: minilm
  max_parts: 96
model:
  variant: attention
  channels: [24, 48, 48, 96]
  strides: [2, 2, 1, 2, 1]
  kernel_size: 3
  padding: same
  batch_norm: true
  primary_types: 1
  primary_width: 96
  key_width: 32
  part_width: 16
  class_width: 16
  iterations: 3
  gamma: 3
  decoder: false
training:
  steps: 2000
  epochs: 40
  images_per_batch: 64
  learning_rate: 0.004
  beta_2: 0.99
  warmup_steps: 100
  decay_share: 0.7
  weight_decay: 0.05
  l2: 0
  reconstruction: 0.0005
  shift: 4
  mirror: true
  validate_every: 200
  patience: null
  xla: auto
search:  # for `lgcap ablate --search`
  model.gamma: [1, 2, 3, 5, 10]
  model.primary_types: [1, 2]
  training.learning_rate: {min: 0.001, max: 0.01, scale: log}
