"""The estimators with default settings on real tasks, beside LightGBM, CatBoost and simple baselines."""
