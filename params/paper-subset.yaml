# The part of the paper profile that tests claims 1-4: three seeds of A and B, and one of C.
base: paper
study: true
families: [A, B, C, D]
one_seed: [C]
scoring: {contexts: [1024], seeds: 1, queries: 1000, every_stage: false}
