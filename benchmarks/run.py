"""Runs the benchmarks that are named, or all."""

import argparse
import gc
from importlib import import_module
from pathlib import Path

from benchmarks.common import new_home
from benchmarks.sample import write_sample
from workers.cli.main import COLLECT_AFTER

FILES_NEEDED = {"commands": 2, "http_rate": 2, "against_boosting": 3, "consumer": 0, "oracle": 0}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(FILES_NEEDED))
    parser.add_argument("--data", type=Path, help="a folder with history, queries and answers .parquet; else simulated")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - FILES_NEEDED.keys():
        parser.error(f"there is no benchmark {unknown.pop()}")
    gc.set_threshold(*COLLECT_AFTER)
    names = arguments.names or list(FILES_NEEDED)
    with new_home() as scratch:
        if not arguments.data and any(map(FILES_NEEDED.get, names)):
            write_sample(scratch)
        files = [(arguments.data or scratch) / f"{name}.parquet" for name in ("history", "queries", "answers")]
        for name in names:
            print(f"\n{name} ({arguments.data if arguments.data and FILES_NEEDED[name] else 'simulated'})", flush=True)
            for label, value in import_module(f"benchmarks.{name}").run(*files[: FILES_NEEDED[name]]).items():
                shown = value if isinstance(value, str) else f"{value:,.0f}" if value >= 1000 else f"{value:.2f}"
                print(f"  {label}: {shown}", flush=True)


if __name__ == "__main__":
    main()
