# Section 4's protocol, with Sabour et al.'s sizes and settings. Made for a GPU and the official data.
generator:
  train_objects: 180
  train_views: 8
  validation_objects: 20
  test_objects: 100
  seed: 0
shapenet:
  categories: default
  models_per_class: 300
  source: auto
image:
  size: 128
knowledge:
  vectors: glove
  max_parts: 64
model:
  variant: attention
  channels: [256, 256]
  strides: [1, 2, 2]
  kernel_size: 5
  padding: valid
  batch_norm: false
  primary_types: 32
  primary_width: 8
  key_width: 16
  part_width: 16
  class_width: 16
  iterations: 3
  gamma: 3
  decoder: true
training:
  steps: 10000000
  epochs: 100
  images_per_batch: 128
  pieces: 32
  learning_rate: 0.001
  beta_2: 0.999
  warmup_steps: 0
  decay_share: 0
  weight_decay: 0
  l2: 0
  reconstruction: 0.0005
  shift: 2
  mirror: false
  validate_every: 225
  patience: null
  xla: auto
search:  # for `lgcap ablate --search`
  model.gamma: [1, 2, 3, 5, 10]
  model.primary_types: [8, 16, 32]
  training.learning_rate: {min: 0.0001, max: 0.003, scale: log}
