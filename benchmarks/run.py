"""Runs the benchmarks that are named, or all."""

import argparse
import gc
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.common import new_home
from benchmarks.sample import write_sample
from workers.cli.common import COLLECT_AFTER

# By name: the function, and the files that it takes.
BENCHMARKS = {
    "commands": ("commands.run", ["history", "queries"]),
    "http_rate": ("http_rate.run", ["history", "queries"]),
    "against_boosting": ("against_boosting.run", ["history", "queries", "answers"]),
    "consumer": ("consumer.run", []),
    "consumer_full": ("consumer.full_records", []),
    "under_load": ("under_load.run", []),
    "under_lighter_load": ("under_load.lighter", []),
    "soak": ("under_load.soak", []),
    "small": ("scale.small", []),
    "large": ("scale.large", []),
    "faults": ("faults.report.run", []),
    "oracle": ("oracle.run", []),
    "detection": ("detection.run", ["history", "next_day"]),
    "outlook": ("outlook.error", ["history", "next_day"]),
    "outlook_speed": ("outlook_speed.run", []),
    "outage": ("detection.outage", ["history"]),
    "detection_simulated": ("detection.simulated", []),
    "alert_latency": ("alert_latency.run", []),
    "travel_speed": ("travel_speed.run", []),
    "families_planted": ("families.planted", []),
    "families_artlib": ("families.against_artlib", []),
    "families_speed": ("families.at_scale", []),
    "link_search": ("link_search.province", []),
    "companions": ("link_search.corridor", ["next_day"]),
}
# Each takes a folder of its own kind, so they run only when named.
ON_A_FOLDER = {
    "travel_error": "travel_error.run",
    "travel_routes": "travel_routes.run",
    "matching": "matching.run",
    "matching_maps": "matching.separate_maps",
    "linking": "linking.run",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join([*BENCHMARKS, *ON_A_FOLDER]))
    parser.add_argument("--data", type=Path, help="a folder of Parquet files; else they are simulated")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - BENCHMARKS.keys() - ON_A_FOLDER.keys():
        parser.error(f"there is no benchmark {unknown.pop()}")
    if not arguments.data and {"matching", "matching_maps", "linking"} & set(arguments.names):
        parser.error("matching and linking need --data")
    gc.set_threshold(*COLLECT_AFTER)
    chosen = {name: BENCHMARKS.get(name) or (ON_A_FOLDER[name], []) for name in arguments.names or BENCHMARKS}
    with new_home() as scratch:
        if not arguments.data and any(files for _, files in chosen.values()):
            write_sample(scratch)
        for name, (function, files) in chosen.items():
            paths = [(arguments.data or scratch) / f"{file}.parquet" for file in files]
            paths = [arguments.data] if name in ON_A_FOLDER else paths
            print(f"\n{name} ({arguments.data if arguments.data and paths else 'simulated'})", flush=True)
            for label, value in resolve_name(f"benchmarks.{function}")(*paths).items():
                shown = value if isinstance(value, str) else f"{value:,.0f}" if value >= 1000 else f"{value:.2f}"
                print(f"  {label}: {shown}", flush=True)


if __name__ == "__main__":
    main()
