"""Connectivity of sites through shared lines, which makes site means and line effects separately estimable.

A plan is a graph in which each plot joins a line to a site.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from fieldcast.trial_design.constraints import DesignProblem


def connect_sites(plan_mask: np.ndarray, rng: np.random.Generator) -> None:
    """Swap plots of `plan_mask` in place until it is connected, keeping its row and column sums. `rng` picks them."""
    while True:
        tree, site_components = _sample_spanning_forest(plan_mask, rng)
        if np.all(site_components == site_components[0]):
            return
        # A plot outside the tree lies on a cycle, so its component stays connected without it.
        line, site = np.argwhere(plan_mask & ~tree)[0]
        other_line, other_site = np.argwhere(plan_mask & (site_components != site_components[site]))[0]
        plan_mask[[line, other_line], [site, other_site]] = False
        plan_mask[[line, other_line], [other_site, site]] = True


def find_linking_plots(problem: DesignProblem, plan_mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a mask of plots, sampled by `rng`, that alone connect `plan_mask`. It is empty if `problem` has checks."""
    if not problem.link_count:
        return np.zeros_like(plan_mask)
    tree, _ = _sample_spanning_forest(plan_mask, rng)
    return tree & (tree.sum(axis=1, keepdims=True) > 1)


def _sample_spanning_forest(plan_mask: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of the plots in a random spanning forest, and the connected component of each site."""
    line_count, node_count = len(plan_mask), sum(plan_mask.shape)
    lines, sites = np.nonzero(plan_mask)
    graph = sparse.csr_matrix((1 + rng.random(len(lines)), (lines, line_count + sites)), shape=(node_count, node_count))
    forest = csgraph.minimum_spanning_tree(graph)
    components = csgraph.connected_components(forest, directed=False)[1]
    return (forest + forest.T)[:line_count, line_count:].toarray() > 0, components[line_count:]
