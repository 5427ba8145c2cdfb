# Does order matter? The paper's single tables on the slim backbone, from ordinary weights, with controls.
base: laptop
study: true
backbone: {head_start: false}
train_seeds: 3
families: [A, B, B-padded, A-reversed, A-slow, B-slow, A-3x, B-3x]
one_seed: [A-slow, B-slow, A-3x, B-3x]
scoring: {contexts: [1024], every_stage: false}
corpora: {relational: null}
