"""Run the paper and train the shipped models: `python -m relpfn --help`. Run it in a checkout."""

import argparse
import os
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m relpfn")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="run the paper's notebooks in order, for a profile")
    tables = commands.add_parser("tables", help="write a profile's tables and figures from its scores")
    commands.add_parser("model", help="train the shipped models from params/model.yaml")
    for command in (run, tables):
        command.add_argument("profile")
        command.add_argument("--papermill", action="store_true", help="keep the executed notebooks; needs Jupyter")
    run.add_argument("--data", help='"official", "embedded" or a benchmark folder')
    run.add_argument("--jobs", type=int, default=-1, help="worker processes (default: one a core)")
    run.add_argument("--families", nargs="*", default=[], help="run only the notebooks that list these")
    run.add_argument("--seeds", nargs="*", type=int, help="run only these training seeds")
    run.add_argument("--device", help="cpu, cuda or mps (default: CUDA if there is one)")
    arguments = parser.parse_args()
    # Training meets thousands of tensor shapes; by default their compiled kernels would keep being thrown away.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "4096")

    if arguments.command == "model":
        from relpfn.model.recipe import make_default_model

        print(make_default_model(Path("params/model.yaml"), Path("runs/model")))
        return

    from relpfn.paper.experiment import Experiment
    from relpfn.paper.runner import run_paper, write_reports

    profile = arguments.profile
    if arguments.command == "run":
        experiment = Experiment(profile, arguments.data, ".", arguments.jobs, arguments.seeds, arguments.device)
        run_paper(experiment, arguments.papermill, arguments.families)
    else:
        write_reports(Path(), profile, Path("runs", profile, "notebooks") if arguments.papermill else None)
    print(f"Wrote tables/{profile} and figures/{profile}")


if __name__ == "__main__":
    main()
