"""The paper's experiments: profiles, corpora, families and scoring."""
