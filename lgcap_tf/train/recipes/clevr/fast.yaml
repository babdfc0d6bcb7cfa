# Made for a CPU. docs/results.md gives its time and score, and docs/model.md where it departs from the paper.
generator:
  train_scenes: 14000
  validation_scenes: 300
  questions_per_scene: 64
  scenes_per_question: 16
  most_objects: 6
  scene_width: 144
  seed: 0
image:
  stem: resnet
  size: 192
  height: 128
  resnet: timm/resnet18.a1_in1k
  resnet_stage: 4
language:
  max_words: 46
  prune: false
  keep_colour_words: true
model:
  looks: true
  embedding_size: 24
  gru_units: 32
  fusion_width: 48
  layers: 3
  capsules: 4
  capsule_width: 80
  kernel_size: 1
  skip: true
  tied_start: false
  routing: parser
  routing_hidden: 16
  routing_floor: 0.2
  mean_field_iterations: 2
  head_width: 192
  head_hidden: 128
training:
  steps: 10000
  images_per_batch: 16
  questions_per_image: 12
  optimizer: muon
  learning_rate: 0.003
  beta_2: 0.99
  warmup_steps: 100
  decay_share: 0.6
  weight_decay: 0.05
  l2: 0
  grounding: 1
  feature_dropout: 0.1
  length_bands: [13, 22]
  short_share: 0.1
  validate_every: 2000
  patience: null
  xla: true
search:  # for `lgcap ablate --search`
  model.capsules: [3, 4, 6]
  model.mean_field_iterations: [1, 2, 3, 5]
  training.learning_rate: {min: 0.0005, max: 0.008, scale: log}
