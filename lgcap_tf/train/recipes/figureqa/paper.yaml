# Section 4.2's sizes and settings, trained on answers alone. Made for a GPU and the official data.
generator:
  train_figures: 20000
  validation_figures: 500
  question_rounds: 1
  worn_share: 0
  seed: 0
image:
  stem: cnn
  size: 256
language:
  max_words: 11
  prune: true
  keep_colour_words: true
model:
  embedding_size: 200
  gru_units: 512
  fusion_width: 128
  layers: 6
  capsules: 8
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
  # The paper gives no length: stop when five passes over the official questions bring no better score.
  steps: 2000000
  images_per_batch: 64
  questions_per_image: 1
  learning_rate: 0.0001
  beta_2: 0.999
  warmup_steps: 0
  decay_share: 0
  weight_decay: 0
  l2: 0.00001
  grounding: 0
  validate_every: 20740
  patience: 5
  xla: auto
search:  # for `lgcap ablate --search`
  model.capsules: [6, 8, 9, 12]
  model.mean_field_iterations: [1, 2, 3, 5]
  training.learning_rate: {min: 0.00003, max: 0.001, scale: log}
