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
tables = "../tables"

# %% tags=["export"]
import pandas as pd

from relpfn.paper.report import Report

# The recorded run that best tests each claim, and the contrast that stands for it.
EVIDENCE = {
    "1. A width curriculum reaches 0.703 (paired by task, a rule chosen after seeing scores)": (
        "paper-subset",
        "A minus published A",
    ),
    "2. The same tables all at once fall far behind": ("paper-subset", "A minus B"),
    "3. PluRel can stand in for RDB-PFN's prior": ("paper-subset", "C minus RDB-PFN"),
    "4. A single-table model nearly matches a relational one": ("paper-subset", "D minus C"),
    "5. A single-table warm-up matters more than relational order": ("recorded", "E minus C"),
}


def answers(tables):
    rows = {}
    for claim, (run, measure) in EVIDENCE.items():
        row = pd.read_csv(f"{tables}/{run}/verdicts.csv", index_col="measure").loc[measure]
        rows[claim] = {
            "ROC-AUC of": measure,
            "published": f"{row['published']:+.3f}",
            "ours (95% interval)": f"{row['ours']:+.3f} ({row['95% from']:+.3f} to {row['95% to']:+.3f})",
            "seeds": int(row["seeds"]),
            "verdict": row["verdict"],
        }
    return Report("Does the paper hold?", pd.DataFrame.from_dict(rows, orient="index").rename_axis("claim"))


# %%
answers(tables)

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
# | [Predict](20_predict.ipynb) | Who will churn, how much will they spend, and on what? |
# | [Default model](21_default_model.ipynb) | How were the shipped models made, and how good are they? |
# | [Speed](22_speed.ipynb) | How fast is it beside its peers? |
#
# A **profile** in `params/` sets the size of a run. As committed, the notebooks *train* the small `smoke` profile, so
# that each runs in seconds, and then *show* a run recorded on the paper's backbone. `make paper PROFILE=...` runs them
# in order, with one profile for both. Each family notebook ends with a cell in which to try a family of your own.
#
# Next: [what the synthetic data looks like](01_generation.ipynb).
