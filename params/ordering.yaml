# Does order matter? The paper's single tables on the slim backbone, with controls and three training seeds.
suite: embedded
backbone: {width: 64, heads: 2, hidden: 128, layers: 3}
train_seeds: 3
families: [A, B, B-padded, A-reversed, A-slow, B-slow, A-3x, B-3x]
one_seed: [A-slow, B-slow, A-3x, B-3x]
scoring: {contexts: [1024], seeds: 1, queries: 1000, every_stage: false}
corpora:
  single:
    rows: 150
    optimiser: {name: schedule_free, rate: 0.001}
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
