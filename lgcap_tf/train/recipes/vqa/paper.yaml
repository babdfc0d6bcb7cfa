# Section 4.2's sizes and settings for CLEVR, but with one W for all word positions. Made for a GPU.
image:
  stem: resnet
  size: 224
  resnet: timm/resnet101.tv_in1k
  resnet_stage: 4
language:
  max_words: 64
  prune: true
  keep_colour_words: true
  parser: stanza
model:
  shared_positions: true
  embedding_size: 200
  gru_units: 512
  fusion_width: 128
  layers: 4
  capsules: 9
  capsule_width: 16
  kernel_size: 3
  skip: false
  tied_start: false
  routing: parser
  routing_hidden: 128
  mean_field_iterations: 3
  head_width: 512
  head_hidden: 1024
training:
  steps: 2000000
  images_per_batch: 64
  questions_per_image: 1
  learning_rate: 0.0003
  beta_2: 0.999
  warmup_steps: 0
  decay_share: 0
  weight_decay: 0
  l2: 0.00001
  grounding: 0
  validate_every: 2000
  patience: 5
  xla: auto
search:  # for `lgcap ablate --search`
  model.capsules: [6, 8, 9, 12]
  model.mean_field_iterations: [1, 2, 3, 5]
  training.learning_rate: {min: 0.00003, max: 0.001, scale: log}
