# Made for a CPU, and for photos: a small pretrained ResNet sees them, and only the answers train the rest.
image:
  stem: resnet
  size: 224
  resnet: timm/resnet18.a1_in1k
  resnet_stage: 4
language:
  max_words: 64
  prune: false
  keep_colour_words: true
model:
  looks: true
  embedding_size: 24
  gru_units: 32
  fusion_width: 64
  layers: 2
  capsules: 4
  capsule_width: 96
  kernel_size: 1
  skip: true
  tied_start: false
  routing: parser
  routing_hidden: 16
  mean_field_iterations: 2
  head_width: 192
  head_hidden: 128
training:
  steps: 4000
  epochs: 60
  images_per_batch: 32
  questions_per_image: 2
  learning_rate: 0.002
  beta_2: 0.99
  warmup_steps: 100
  decay_share: 0.5
  weight_decay: 0.05
  l2: 0
  grounding: 0
  feature_dropout: 0.1
  length_bands: [16, 32]
  validate_every: 200
  patience: null
  xla: auto
search:  # for `lgcap ablate --search`
  model.capsules: [3, 4, 6]
  model.mean_field_iterations: [1, 2, 3, 5]
  training.learning_rate: {min: 0.0005, max: 0.008, scale: log}
