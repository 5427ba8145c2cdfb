# Every notebook and family, tiny. It shows that the code runs; its scores mean nothing.
suite: embedded
backbone: {width: 16, heads: 1, hidden: 16, layers: 2}
train_seeds: 1
scoring: {contexts: [64, 1024], seeds: 1, queries: 200}
corpora:
  single:
    rows: 48
    optimiser: {name: schedule_free, rate: 0.003}
    stages:
      TF07: {count: 26, columns: 7}
      TF08: {count: 8, columns: 8}
      TF09: {count: 8, columns: 9}
      TF10: {count: 8, columns: 10}
      TF12: {count: 16, columns: 12}
      TF13: {count: 8, columns: 13}
      TF14: {count: 8, columns: 14}
      TF15: {count: 8, columns: 15}
      TF16: {count: 8, columns: 16}
      TF17: {count: 8, columns: 17}
  relational:
    rows: 48
    targets: 1
    optimiser: {name: schedule_free, rate: 0.003}
    stages:
      SALT:
        count: 2
        schema: rel-salt
        sizes: {entity_rows: [48, 64], activity_rows: [100, 200]}
      Small1:
        count: 12
        schema: random
        sizes: {tables: [3, 5], columns: [8, 12], entity_rows: [48, 64], activity_rows: [100, 200]}
      Small2:
        count: 4
        schema: random
        sizes: {tables: [5, 8], columns: [8, 12], entity_rows: [48, 64], activity_rows: [100, 200]}
      Large1:
        count: 4
        schema: random
        sizes: {tables: [5, 8], columns: [12, 24], entity_rows: [48, 64], activity_rows: [100, 200]}
