"""Import, rebuild and predict, timed as whole commands."""

from pathlib import Path
from statistics import median

from benchmarks.common import Figures, command, new_home, running_servers

REPEATS = 3


def run(history: Path, queries: Path) -> Figures:
    """The median of three runs. An import ends when its trips are stored too."""
    times: dict[str, list[float]] = {"import": [], "rebuild": [], "predict": [], "first import": []}
    for _ in range(REPEATS):
        with running_servers() as (_, home):
            seconds, [counts] = command(home, "import", history)
            times["import"].append(seconds)
            times["rebuild"].append(command(home, "rebuild")[0])
            seconds, answers = command(home, "predict", queries)
            times["predict"].append(seconds)
        with new_home() as home:
            times["first import"].append(command(home, "import", history)[0])
    records, took = sum(counts.values()), {name: median(values) for name, values in times.items()}
    return {
        "records": records,
        "import, reads/s": records / took["import"],
        "import that also creates and stops the embedded servers, reads/s": records / took["first import"],
        "rebuild, s": took["rebuild"],
        f"predict, {len(answers):,} trips, s": took["predict"],
    }
