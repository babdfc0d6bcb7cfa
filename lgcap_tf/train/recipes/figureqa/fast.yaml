# Made for a CPU. docs/results.md gives its time and score, and docs/model.md where it departs from the paper.
generator:
  train_figures: 45000
  validation_figures: 1500
  question_rounds: 3
  worn_share: 0.25
  seed: 0
image:
  stem: colour
  colours: 16
  strips: 32
language:
  max_words: 11
  prune: false
  keep_colour_words: true
model:
  embedding_size: 64
  gru_units: 48
  fusion_width: 64
  outline_width: 96
  grounded: true
  layers: 3
  capsules: 4
  capsule_width: 48
  kernel_size: 1
  skip: true
  tied_start: true
  routing: parser
  routing_hidden: 16
  mean_field_iterations: 3
  head_width: 128
  head_hidden: 128
training:
  steps: 12000
  images_per_batch: 16
  questions_per_image: 8
  learning_rate: 0.003
  beta_2: 0.99
  warmup_steps: 100
  decay_share: 0.7
  weight_decay: 0.02
  l2: 0
  grounding: 1
  validate_every: 1000
  patience: null
  xla: true
search:  # for `lgcap ablate --search`
  model.capsules: [3, 4, 6]
  model.mean_field_iterations: [1, 2, 3, 5]
  training.learning_rate: {min: 0.0005, max: 0.008, scale: log}
