# Made for a CPU. docs/results.md gives its time and score, and docs/model.md where it departs from the paper.
generator:
  train_scenes: 12000
  validation_scenes: 500
  questions_per_scene: 80
  scenes_per_question: 16
  scene_width: 144
  seed: 0
image:
  stem: cnn
  size: 144
  height: 96
language:
  max_words: 46
  prune: false
  keep_colour_words: true
model:
  looks: true
  stem_channels: [16, 32, 64, 64]
  embedding_size: 48
  gru_units: 48
  fusion_width: 64
  layers: 4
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
  steps: 10000
  images_per_batch: 16
  questions_per_image: 12
  learning_rate: 0.002
  beta_2: 0.99
  warmup_steps: 100
  decay_share: 0.5
  weight_decay: 0.02
  l2: 0
  grounding: 0
  validate_every: 1000
  patience: null
  xla: true
