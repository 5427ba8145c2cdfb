"""The `relpfn` command. Reports go to standard output; progress, warnings and errors to standard error."""

import argparse
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.metadata import version

EXAMPLES = """questions:
  count(orders, "90 days") == 0                                  yes or no
  sum(orders.amount, "3 months", where=channel == "web")         how much
  mode(orders.channel, "30 days")                                which class
  top(order_lines.product_id, "30 days")                         which items
"""


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    from relpfn.command import jobs  # after the arguments, so that --help does not wait for PyTorch

    with warnings.catch_warnings():
        warnings.showwarning = _once_each()
        try:
            (jobs.inspect if options.command == "inspect" else jobs.predict)(options)
        except (ValueError, OSError, ImportError) as error:
            print(f"relpfn: error: {error}", file=sys.stderr)
            return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="relpfn", description="Leak-free predictions from linked tables.")
    parser.add_argument("--version", action="version", version=f"relpfn {version('relpfn')}")
    commands = parser.add_subparsers(dest="command", required=True)
    inspect = commands.add_parser("inspect", help="show the tables, their links, and what was known when")
    predict = commands.add_parser(
        "predict",
        help="answer a question about each entity's future",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    for command in (inspect, predict):
        command.add_argument("source", help="a folder, a workbook, a SQLite or DuckDB file, or a SQLAlchemy URL")
        command.add_argument("--schema", help="a schema.yaml that overrules what is inferred")
        command.add_argument("--tables", nargs="+", metavar="NAME", help="read only these tables")
        command.add_argument("--encoding", default="utf-8", help="of CSV files (default: utf-8)")
    inspect.add_argument("--save-schema", metavar="PATH", help="write what was decided as a new file, to edit")

    add = predict.add_argument
    add("--entity", required=True, help="the table that the question is about")
    add("--question", required=True, help="looks ahead from the cutoff; see below")
    add("--among", help="a condition that picks the entities, looking back from the cutoff")
    add("--cutoff", help="predict as of this date (default: the end of the data)")
    add("--output", required=True, help="a .csv or .parquet file; with --table, a SQLite file or a SQLAlchemy URL")
    add("--table", help="the SQL table to write")
    existing = predict.add_mutually_exclusive_group()
    existing.add_argument("--overwrite", action="store_true", help="replace the table or file if it exists")
    existing.add_argument("--append", action="store_true", help="add to the SQL table if it exists")
    add("--backtest", type=_count(0), default=2, metavar="N", help="past periods to test on (default: 2; 0 for none)")
    add("--reasons", type=_count(0), default=0, metavar="N", help="add each row's N strongest contributions")
    add("-k", "--k", type=_count(1), help="items to recommend (default: 10), or rows that the backtest counts as top")
    add("--new-only", action="store_true", help="recommend only items that the entity has not had")
    return parser


def _count(least: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return count


def _once_each() -> Callable[..., None]:
    """A backtest fits several models, which would each say the same."""
    said = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            print(f"relpfn: warning: {message}", file=sys.stderr)

    return show


if __name__ == "__main__":
    sys.exit(main())
