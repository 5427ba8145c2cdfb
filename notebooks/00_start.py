# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Curriculum Matters, rerun
#
# A prior-data fitted network (PFN) is a small transformer that is trained once, on synthetic tables, and then
# predicts on real ones by reading their labelled rows as context. Deep Feature Synthesis (DFS) flattens a database
# into one such table.
#
# *Curriculum Matters* (Abolhasani and Ganapathy, 2026) reports that the **order** of the synthetic tables decides
# whether a PFN learns: narrow to wide gives 0.703 ROC-AUC, and the same tables all at once give 0.541 (published
# figures). These notebooks are that experiment, and test that claim and four others.

# %% tags=["parameters"]
results = "paper"  # a folder of tables/: the committed run, or a profile that you have run

# %%
import pandas as pd

from relpfn.paper.report import Report

Report("Does the paper hold?", pd.read_csv(f"../tables/{results}/answers.csv", index_col=0, dtype=str).fillna(""))

# %% [markdown]
# | Notebook | Question |
# |---|---|
# | [Generation](01_generation.ipynb) | What does the synthetic data look like? |
# | [Method](02_method.ipynb) | How does a database become a prediction, on a toy? |
# | [Family A](03_family_a.ipynb) | How far does a width curriculum get? |
# | [Family B](04_family_b.ipynb) | Do the same tables fail all at once? |
# | [Family C](05_family_c.ipynb) | Can PluRel databases teach relational prediction? |
# | [Family D](06_family_d.ipynb) | Are single tables enough for that? |
# | [Family E](07_family_e.ipynb), [F](08_family_f.ipynb) | What do the warm-up and relational order add? |
# | [Family G](09_family_g.ipynb) | What does Rel-SALT add? |
# | [Analysis](10_analysis.ipynb) | Tables 1-9, figures, and the verdicts |
# | [Verification](11_verification.ipynb) | Do the tables follow from the scores? |
# | [Plateau](12_plateau.ipynb) | Why can order seem to matter? |
# | [Predict](20_predict.ipynb) | Who will churn, how much will they spend, and on what? |
# | [Default model](21_default_model.ipynb) | How were the shipped models made, and how good are they? |
# | [Speed](22_speed.ipynb) | How fast is it beside its peers? |
#
# A **profile** in `params/` sets the size of a run. As committed, the notebooks *train* the small `smoke` profile, so
# that each runs in seconds, and then *show* the committed run of the `paper` profile. `make paper` runs them
# in order, with one profile for both. Each family notebook ends with a cell in which to try a family of your own.
#
# Next: [what the synthetic data looks like](01_generation.ipynb).
