# About the least on which every family learns: a tiny backbone and narrow tables. Its scores say nothing of the paper.
suite: embedded
backbone: {width: 64, heads: 1, hidden: 64, layers: 2, head_start: true}
must_learn: true
scoring: {contexts: [64, 256], queries: 200}
corpora:
  single:
    rows: 96
    targets: 3
    optimiser: {name: schedule_free, rate: 0.002}
    stages:
      TF03: {count: 500, columns: 3}
      TF04: {count: 300, columns: 4}
      TF05: {count: 300, columns: 5}
  relational:
    rows: 96
    targets: 13
    optimiser: {name: schedule_free, rate: 0.002, warmup: 40}
    stages:
      SALT:
        count: 20
        columns: 5
        schema: rel-salt
        sizes: {entity_rows: [96, 128], activity_rows: [128, 200]}
      Small1:
        count: 200
        columns: 5
        schema: random
        sizes: {tables: [2, 2], columns: [4, 6], entity_rows: [96, 128], activity_rows: [128, 200]}
      Small2:
        count: 120
        columns: 5
        schema: random
        sizes: {tables: [3, 3], columns: [4, 6], entity_rows: [96, 128], activity_rows: [128, 200]}
