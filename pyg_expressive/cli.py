"""The ``pyg-expressive`` command."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from pyg_expressive import __version__


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status: 1 for bad input, 130 if interrupted."""
    args = _parser().parse_args(argv)
    args.progress = sys.stderr.isatty() if args.progress is None else args.progress
    try:
        # Imported late, so that --help does not wait for torch.
        importlib.import_module(f"pyg_expressive._cli.{args.command}").run(args)
    except (ValueError, TypeError, OSError, MemoryError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        print("pyg-expressive:", *message.splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument(
        "--tests",
        type=lambda names: names.split(","),
        metavar="A,B,…",
        help="the tests to run, however long they take (default: 1-WL,2-FWL,3-FWL while quick)",
    )
    shared.add_argument("--json", action="store_true", help="print JSON")
    shared.add_argument(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="show progress bars (default: on a terminal)",
    )

    parser = argparse.ArgumentParser(
        prog="pyg-expressive", description="Find out how expressive a graph network has to be."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    audit = commands.add_parser(
        "audit", parents=[shared], help="can a more expressive model help on this data?"
    )
    audit.add_argument("data", help="a TU dataset's name or folder, or a graph6 file")
    audit.add_argument(
        "--root", type=Path, default=Path("data"), help="where TU names are kept (default: data)"
    )
    audit.add_argument(
        "--attributes",
        action="store_true",
        help="use a TU dataset's continuous node and edge attributes as well as its labels",
    )

    compare = commands.add_parser(
        "compare", parents=[shared], help="which tests and networks tell two graphs apart?"
    )
    compare.add_argument("first", type=Path, help="a graph6 (.g6), GraphML or edge list file")
    compare.add_argument("second", type=Path, nargs="?", help="unless the first holds both graphs")
    compare.add_argument(
        "--format", choices=("graph6", "graphml", "edgelist"), help="default: by the file's suffix"
    )
    compare.add_argument("--directed", action="store_true", help="read edge lists as directed")
    for unit in ("node", "edge"):
        compare.add_argument(
            f"--{unit}-attr",
            action="append",
            default=[],
            metavar="NAME",
            help=f"compare this {unit} attribute too; may be repeated",
        )
    compare.add_argument(
        "--plot", type=Path, metavar="FILE", help="draw both graphs in their stable colours"
    )
    return parser


if __name__ == "__main__":
    sys.exit(main())
