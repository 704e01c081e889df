"""Builds a random graph, and runs four of networkx's algorithms on it."""

import networkx as nx

from inputs import Step

STEPS = 24


def work(step: Step) -> object:
    graph = nx.barabasi_albert_graph(260, 4, seed=step.index)
    return (
        nx.betweenness_centrality(graph),
        nx.clustering(graph),
        nx.single_source_dijkstra_path_length(graph, 0),
        nx.core_number(graph),
    )
