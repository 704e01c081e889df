"""Holds a few graphs, and runs networkx's algorithms on them, one to a step."""

import random
from collections.abc import Callable
from typing import Any

import networkx as nx

ROUNDS = 48


def weighted(graph: Any) -> Any:
    chance = random.Random(1)
    for _, _, data in graph.edges(data=True):
        data["weight"] = data["capacity"] = chance.randint(1, 20)
    return graph


small, medium, large = (
    weighted(nx.connected_watts_strogatz_graph(nodes, 6, 0.2, seed=1)) for nodes in (70, 200, 900)
)
directed = weighted(nx.gnm_random_graph(400, 2000, seed=1, directed=True))
grid = nx.grid_2d_graph(14, 14)

JOBS: dict[str, Callable[[int], object]] = {
    "betweenness": lambda _: max(nx.betweenness_centrality(small, weight="weight").values()),
    "biconnected": lambda _: len(list(nx.biconnected_components(large))),
    "cliques": lambda _: sum(map(len, nx.find_cliques(large))),
    "coloring": lambda _: max(nx.greedy_color(medium, "DSATUR").values()),
    "communities": lambda turn: len(nx.community.louvain_communities(medium, seed=turn)),
    "components": lambda _: len(list(nx.strongly_connected_components(directed))),
    "dijkstra": lambda _: len(dict(nx.all_pairs_dijkstra_path_length(small))),
    "flow": lambda turn: nx.maximum_flow_value(directed, turn, turn + 1),
    "floyd": lambda turn: nx.floyd_warshall(small)[0][turn],
    "matching": lambda _: len(nx.max_weight_matching(small)),
    "planarity": lambda _: nx.is_planar(grid),
    "spanning": lambda _: nx.minimum_spanning_tree(large).size("weight"),
}

for turn in range(ROUNDS):
    for name, job in JOBS.items():
        print(name, job(turn), flush=True)
