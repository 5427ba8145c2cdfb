"""The heavy work without Jupyter: `python -m relpfn --help`. Run it in a checkout."""

import argparse
import os
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m relpfn")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="generate, train and score a profile, then write its tables")
    tables = commands.add_parser("tables", help="write a profile's tables and figures from its recorded scores")
    commands.add_parser("model", help="train the default model from params/model.yaml")
    accuracy = commands.add_parser("accuracy", help="score the default model with default settings")
    for command in (run, tables):
        command.add_argument("profile")
    for command in (run, accuracy):
        command.add_argument("--data", help='"official", "embedded" or a benchmark folder')
    run.add_argument("--jobs", type=int, default=-1, help="worker processes (default: one a core)")
    arguments = parser.parse_args()
    # Training meets thousands of tensor shapes; by default their compiled kernels would keep being thrown away.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "20000")

    if arguments.command == "model":
        from relpfn.model.recipe import make_default_model

        print(make_default_model(Path("params/model.yaml"), Path("runs/model")))
    elif arguments.command == "accuracy":
        from benchmarks.accuracy import record_accuracy, summarise

        print(summarise(record_accuracy(arguments.data or "embedded", Path("."))).to_string())
    else:
        from relpfn.paper.experiment import Experiment
        from relpfn.report.results import Results, record_results
        from relpfn.report.write import write_report

        if arguments.command == "run":
            record_results(Experiment(arguments.profile, arguments.data, jobs=arguments.jobs))
        write_report(Results.read(arguments.profile))
        print(f"Wrote tables/{arguments.profile} and figures/{arguments.profile}")


if __name__ == "__main__":
    main()
