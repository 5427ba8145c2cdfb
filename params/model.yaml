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
  - steps: 9000
    optimiser: {name: muon, rate: 0.003, warmup: 100}
    contexts: [32, 64, 128, 192, 256, 384, 512, 1024]
    widths: [3, 5, 7, 10, 14, 20, 32, 48]
    queries: 128
    batch: 6
  # Longer and wider tables, and DFS tasks, while the rate falls to zero.
  - steps: 5500
    optimiser: {name: muon, rate: 0.0025, warmup: 30, anneal: 0.9}
    contexts: [64, 128, 256, 384, 512, 512, 1024, 1024, 1024, 2048]
    widths: [5, 7, 10, 14, 20, 20, 32, 48, 64]
    queries: 192
    batch: 6
    relational: 0.3
  # Once more at a lower rate, on the context lengths that the estimators use most.
  - steps: 2400
    optimiser: {name: muon, rate: 0.0011, warmup: 40, anneal: 0.95}
    contexts: [128, 256, 512, 512, 1024, 1024, 1024, 1024, 2048]
    widths: [5, 7, 10, 14, 20, 20, 32, 48, 64]
    queries: 256
    batch: 8
    relational: 0.2
# The numeric network starts from the finished yes/no one, with a head of quantiles.
numeric_phases:
  - steps: 5200
    optimiser: {name: muon, rate: 0.002, warmup: 30, anneal: 0.7}
    contexts: [64, 128, 256, 384, 512, 512, 1024, 1024, 1024, 2048]
    widths: [4, 7, 10, 14, 20, 20, 32, 48]
    queries: 192
    batch: 6
    relational: 0.22
