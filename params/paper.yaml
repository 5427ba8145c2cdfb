# The paper's backbone and corpus, with six targets a database and three training seeds.
suite: official
backbone: {width: 96, heads: 4, hidden: 192, layers: 6}
train_seeds: 3
families: [A, B, B-padded, A-reversed, A-fast, B-fast, C, D, E, F, G]
scoring: {contexts: [64, 1024], seeds: 2, queries: 2000, every_stage: [A, C, G]}
snapshots: 8
corpora:
  single:
    rows: 150
    optimiser: {name: schedule_free, rate: 0.0005}
    stages:
      TF07: {count: 3300, columns: 7}
      TF08: {count: 1000, columns: 8}
      TF09: {count: 1000, columns: 9}
      TF10: {count: 1000, columns: 10}
      TF12: {count: 2000, columns: 12}
      TF13: {count: 1000, columns: 13}
      TF14: {count: 1000, columns: 14}
      TF15: {count: 1000, columns: 15}
      TF16: {count: 1000, columns: 16}
      TF17: {count: 1000, columns: 17}
  relational:
    rows: 128
    targets: 6
    optimiser: {name: schedule_free, rate: 0.001}
    stages:
      SALT:
        count: 500
        schema: rel-salt
        sizes: {entity_rows: [150, 250], activity_rows: [300, 600]}
      Small1:
        count: 3000
        schema: random
        sizes: {tables: [3, 5], columns: [8, 12], entity_rows: [150, 250], activity_rows: [300, 600]}
      Small2:
        count: 1000
        schema: random
        sizes: {tables: [5, 8], columns: [8, 12], entity_rows: [150, 250], activity_rows: [300, 600]}
      Large1:
        count: 1000
        schema: random
        sizes: {tables: [5, 8], columns: [12, 24], entity_rows: [150, 250], activity_rows: [300, 600]}
