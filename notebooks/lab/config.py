"""JupyterLab's settings for `make lab`."""

c = get_config()  # noqa: F821


def forget_the_python_version(model, **_):
    """Or a save without edits would change the notebook on every other machine."""
    if model["type"] == "notebook":
        model["content"]["metadata"]["language_info"] = {"name": "python"}


c.FileContentsManager.pre_save_hook = forget_the_python_version
c.LabApp.default_url = "/lab/tree/notebooks/00_start.ipynb"
