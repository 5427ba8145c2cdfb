# The paper profile with one training seed.
base: paper
train_seeds: 1
