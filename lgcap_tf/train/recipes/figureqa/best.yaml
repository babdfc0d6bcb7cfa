# Makes the `figureqa` preset. docs/model-card.md gives its time and scores.
base: fast
generator:
  train_figures: 108000
  validation_figures: 3000
  curve_repeats: 3  # most mistakes are about lines and dots
model:
  fusion_width: 96
  outline_width: 128
  strip_width: 48
  capsule_width: 64
  routing_floor: 0.2
training:
  steps: 30000
  optimizer: muon
  validate_every: 5000
