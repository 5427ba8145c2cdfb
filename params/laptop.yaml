# Every family really learns, on a slimmer backbone and a smaller relational corpus.
base: paper
suite: embedded
backbone: {width: 64, heads: 2, hidden: 128, layers: 3, head_start: true}
train_seeds: 1
families: [A, B, B-padded, C, D, E, F, G]
scoring: {seeds: 1, queries: 1000, every_stage: true}
snapshots: 0
corpora:
  single:
    optimiser: {rate: 0.001}
  relational:
    targets: 3
    stages: {SALT: {count: 150}, Small1: {count: 900}, Small2: {count: 300}, Large1: {count: 300}}
