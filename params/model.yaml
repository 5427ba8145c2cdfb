# The recipe of the shipped model: `make model`.
seed: 0
model:
  cell_width: 16
  row_width: 96
  heads: 3
  slots: 8
  anchors: 128
  mixers: [ridge, attention, attention, ridge, attention]
phases:
  # Single tables, mostly short, at a constant rate.
  - steps: 11000
    optimiser: {name: muon, rate: 0.003, warmup: 100}
    contexts: [32, 64, 128, 192, 256, 384, 512, 1024]
    widths: [3, 5, 7, 10, 14, 20, 32, 48]
    queries: 128
    batch: 6
