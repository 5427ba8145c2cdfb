# For each family notebook's "try your own": the smoke profile with more data, two seeds and more queries.
base: smoke
train_seeds: 2
scoring: {contexts: [64, 512], queries: 500, every_stage: false}
corpora:
  single:
    stages: {TF03: {count: 700}, TF04: {count: 450}, TF05: {count: 450}}
  relational:
    stages: {SALT: {count: 35}, Small1: {count: 350}, Small2: {count: 200}}
