"""The paper's equations, one loop for each index, for one question. Slow and plain on purpose."""

import itertools

import numpy as np


def softmax(logits):
    weights = np.exp(logits - logits.max())
    return weights / weights.sum()


def transform(capsules, routing, kernel):
    """Eq. 1. capsules [y, x, i, c], routing [i, j], kernel [tap, i, c, j, d]."""
    rows, columns, below, _ = capsules.shape
    taps, _, _, above, width = kernel.shape
    size = round(taps**0.5)
    result = np.zeros((rows, columns, above, width))
    for i, j, y, x in itertools.product(range(below), range(above), range(rows), range(columns)):
        vote = np.zeros(width)
        for tap in range(taps):
            source_y, source_x = y + tap // size - size // 2, x + tap % size - size // 2
            if 0 <= source_y < rows and 0 <= source_x < columns:
                vote += capsules[source_y, source_x, i] @ kernel[tap, i, :, j]
        result[y, x, j] += routing[i, j] * vote
    return result


def compatibility(groups, words):
    """Eq. 3. `groups` is a list of sets of word positions."""
    g = np.zeros((words, words))
    for (a, first), (b, second) in itertools.product(enumerate(groups), repeat=2):
        for i, j in itertools.product(first, second):
            g[i, j] = 1 if a == b else -1
    return g


def pair_potentials(field, g):
    """Eq. 4."""
    return np.array([[c_j @ g @ c_i for c_j in field] for c_i in field])


def next_field(routing, field):
    """Eq. 5."""
    return np.array(
        [sum(routing[i, j] * field[i] for i in range(len(field))) for j in range(routing.shape[1])]
    )


def mean_field(log_unary, pairs, iterations, in_turn):
    marginals = np.array([softmax(row) for row in log_unary])
    for _ in range(iterations):
        seen = marginals if in_turn else marginals.copy()
        for i in range(len(marginals)):
            pull = sum(pairs[i, k] * seen[k] for k in range(len(marginals)) if k != i)
            marginals[i] = softmax(log_unary[i] + pull)
    return marginals


def exact_marginals(log_unary, pairs):
    """By enumerating every labelling."""
    nodes, labels = log_unary.shape
    marginals = np.zeros((nodes, labels))
    for labelling in itertools.product(range(labels), repeat=nodes):
        score = sum(log_unary[i, label] for i, label in enumerate(labelling))
        score += sum(
            pairs[i, k] for i, k in itertools.combinations(range(nodes), 2) if labelling[i] == labelling[k]
        )
        marginals[range(nodes), labelling] += np.exp(score)
    return marginals / marginals.sum(axis=1, keepdims=True)


def layout(heads, prunable, depth):
    """Section 3.2: the kept words, and for each layer its groups. `heads` counts from 1."""
    words = range(len(heads))
    kept = {n for n in words if not (prunable[n] and heads[n] and n + 1 not in heads)}

    def children(n):
        return [child for child in kept if heads[child] == n + 1]

    def height(n):
        return max((1 + height(child) for child in children(n)), default=0)

    def subtree(n):
        return frozenset([n]).union(*map(subtree, children(n)))

    top = height(heads.index(0))
    levels = (
        range(top - depth + 1, top + 1) if top > depth else [min(level + 1, top) for level in range(depth)]
    )
    return kept, [{subtree(n) for n in kept if height(n) == level} for level in levels]


def group_sets(numbers):
    """One level of a layout, from group numbers to a set of sets of word positions."""
    return {frozenset(np.flatnonzero(numbers == number).tolist()) for number in set(numbers.tolist()) - {-1}}
