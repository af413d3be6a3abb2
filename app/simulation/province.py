"""A province: the graph that is driven, and the ids, names and coordinates that an operator would have for it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from app.errors import BadInput
from app.simulation.arrays import Floats
from app.simulation.graph import Graph, build_graph
from app.simulation.layout import draw_layout

FEWEST_STATIONS, MOST_STATIONS = 20, 2000
VIRTUAL_SHARE = 0.72  # of the pieces of road have a pair of virtual gantries as well
CENTRE_LAT, CENTRE_LON = 31.8, 115.6
KM_PER_DEGREE = 111.2

_NAME_HEADS = "青白金石松柳桃梅云龙凤鹤麟永安宁康平清明新长高东西南北临望怀归双三九玉银枫竹兰荷杏桐沙岚霞澄秀丰和嘉"
_NAME_TAILS = "山河湖溪川江泉岭峰岗桥渡塘湾港浦洲城集店庄村镇铺驿关口门亭台寺庙林田坪原谷源阳陵堰圩墩坊园岩"


@dataclass(frozen=True, slots=True)
class Province:
    """`gantries` has the physical gantries first, in the order of the graph's links; `stations` follows its terminals.

    gantries: point_id, name, lat, lon, opposite, hex, opposite_hex, stake, virtual, border
    stations: point_id, name, lat, lon, hex
    segments: from_id, to_id, length_m, between physical gantries that can be passed one after the other
    """

    graph: Graph
    gantries: pl.DataFrame
    stations: pl.DataFrame
    segments: pl.DataFrame


def build_province(seed: int, stations: int = 600) -> Province:
    """A province with this many stations and twice as many physical gantries."""
    if not FEWEST_STATIONS <= stations <= MOST_STATIONS:
        raise BadInput(f"A simulated province has {FEWEST_STATIONS} to {MOST_STATIONS} stations, not {stations}.")
    rng = seeded(seed)
    graph = build_graph(rng, draw_layout(rng, stations), stations)
    places = _place_names(rng, graph)
    gantries = _gantries(rng, graph, places)
    return Province(graph, gantries, _stations(graph, places), _segments(graph, gantries["point_id"]))


def seeded(seed: int, *stream: int) -> np.random.Generator:
    """A generator of its own for each stream of a seed."""
    if seed < 0:
        raise BadInput(f"The seed is zero or more, not {seed}.")
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=stream))


def _place_names(rng: np.random.Generator, graph: Graph) -> pl.Series:
    """A different invented name for each node."""
    names = [head + tail for head in _NAME_HEADS for tail in _NAME_TAILS]
    chosen = [names[index] for index in rng.permutation(len(names))[: len(graph.node_xy)]]
    for border in graph.terminal_node[graph.stations :]:
        chosen[border] += "省界"
    for fork in np.setdiff1d(np.arange(len(chosen)), graph.terminal_node):
        chosen[fork] += "枢纽"
    return pl.Series(chosen)


def coordinates_of(xy: Floats) -> dict[str, Floats]:
    lat = CENTRE_LAT + xy[:, 1] / KM_PER_DEGREE
    lon = CENTRE_LON + xy[:, 0] / (KM_PER_DEGREE * np.cos(np.radians(lat)))
    return {"lat": lat.round(6), "lon": lon.round(6)}


def _digits(number: pl.Expr, width: int) -> pl.Expr:
    return number.cast(pl.String).str.zfill(width)


def _gantries(rng: np.random.Generator, graph: Graph, places: pl.Series) -> pl.DataFrame:
    links = np.arange(len(graph.km))
    borders = graph.terminal_node[graph.stations :]
    km, number, direction = pl.col("km"), pl.col("number"), pl.col("direction")
    physical = pl.DataFrame(
        {
            "name": places.gather(graph.tail) + "-" + places.gather(graph.head),
            **coordinates_of(graph.gantry_xy),
            "road": graph.road + 1,
            "direction": links % 2 + 1,
            "km": graph.km,
            "virtual": False,
            "border": np.isin(graph.tail, borders) | np.isin(graph.head, borders),
        }
    ).with_columns(
        metres=((km.cum_sum().over("road", "direction") - km / 2) * 1000).cast(pl.Int64),
        number=km.cum_count().over("road", "direction"),
    )
    shadowed = (rng.random(len(links) // 2) < VIRTUAL_SHARE).repeat(2)
    virtual = physical.with_columns(
        **coordinates_of((3 * graph.gantry_xy + graph.node_xy[graph.head]) / 4),
        name=pl.col("name") + "(虚拟)",
        metres=pl.col("metres") + (km * 125 * (3 - 2 * direction.cast(pl.Int64))).cast(pl.Int64),
        virtual=True,
        border=False,
    ).filter(shadowed)

    # Each carriageway is numbered on its own, so ids that differ only in direction are not opposite each other.
    # A virtual gantry shares the hex code of the physical one beside it.
    serial = pl.col("metres").rank("ordinal").over("road", "direction") + 3 * (direction - 1)
    opposite = pl.int_range(pl.len()).xor(1)
    return (
        pl.concat([physical, virtual])
        .with_columns(
            point_id=pl.format("G{}34001{}{}0010", _digits(pl.col("road"), 4), _digits(serial, 4), direction),
            hex=pl.format(
                "{}{}{}{}",
                3 + pl.col("road") // 100,
                direction.replace_strict({1: "E", 2: "F"}),
                _digits(pl.col("road") % 100, 2),
                _digits(number, 2),
            ),
            stake=pl.format("K{}+{}", pl.col("metres") // 1000, _digits(pl.col("metres") % 1000, 3)),
        )
        .with_columns(opposite=pl.col("point_id").gather(opposite), opposite_hex=pl.col("hex").gather(opposite))
        .select("point_id", "name", "lat", "lon", "opposite", "hex", "opposite_hex", "stake", "virtual", "border")
    )


def _stations(graph: Graph, places: pl.Series) -> pl.DataFrame:
    node = graph.terminal_node[: graph.stations]
    second = np.diff(node, prepend=-1) == 0
    road = graph.road[np.unique(graph.tail, return_index=True)[1]][node] + 1
    coordinates = coordinates_of(graph.node_xy[node] + np.where(second[:, None], [0.4, 0.0], [-0.2, 0.2]))
    frame = pl.DataFrame({"place": places.gather(node), "second": second, "road": road, **coordinates})
    return frame.select(
        point_id=pl.format("G{}34001{}", _digits(pl.col("road"), 4), _digits(pl.col("road").cum_count(), 4)),
        name=pl.col("place") + pl.when("second").then(pl.lit("东收费站")).otherwise(pl.lit("收费站")),
        lat="lat",
        lon="lon",
        hex=pl.format("3401{}", _digits(pl.col("road").cum_count(), 4)),
    )


def _segments(graph: Graph, ids: pl.Series) -> pl.DataFrame:
    links = np.arange(len(graph.km))
    first, second = np.nonzero((graph.head[:, None] == graph.tail) & (links[:, None] != links ^ 1))
    metres = np.round((graph.km[first] + graph.km[second]) * 500).astype(np.int64)
    return pl.DataFrame({"from_id": ids.gather(first), "to_id": ids.gather(second), "length_m": metres})
