"""Slow, obvious versions of the models, straight from docs/methods.md."""

from collections import Counter, defaultdict
from itertools import combinations, product
from math import ceil, exp, inf, log, sqrt


class Log:
    def __init__(self, rows, own=None):
        self.rows = sorted(rows, key=lambda row: row[2])
        self.sessions, self.recency, self.ends = defaultdict(list), defaultdict(dict), {}
        for order, (session, item, second) in enumerate(self.rows):
            self.sessions[session].append(item)
            self.recency[item].setdefault(session, order)
            self.ends[session] = second
        self.degree = {item: len(held) for item, held in self.recency.items()}
        self.own = own

    def known(self, query):
        return [item for item in query if item in self.degree]

    def holders(self, item):
        return {s: order for s, order in self.recency[item].items() if s != self.own}

    def most_recent(self, items, count):
        met = {}
        for item in items:
            for session, order in self.holders(item).items():
                met[session] = max(met.get(session, -1), order)
        return {s: met[s] for s in sorted(met, key=met.get, reverse=True)[:count]}

    def by_quotas(self, query, count):
        met, chosen = {}, []
        for step, item in enumerate(query, 1):
            taken = self.most_recent([item], ceil(count / len(set(query[:step]))))
            met |= {s: max(met.get(s, -1), order) for s, order in taken.items()}
            others = sorted((s for s in chosen if s not in taken), key=met.get, reverse=True)
            chosen = [*taken, *others][:count]
        return {s: met[s] for s in chosen}


def nearest(similarity, recency, count):
    return sorted(similarity, key=lambda s: (float(f"{similarity[s]:.6g}"), recency[s]))[::-1][
        :count
    ]


def cknn(data, query, lam, beta, candidates, k_recent, k_top):
    query = data.known(query)
    met = (data.by_quotas if candidates == "epcs" else data.most_recent)(query, k_recent)
    similarity, scores = {}, Counter()
    for session in met:
        held = set(data.sessions[session])
        shared = sum(data.degree[item] ** -beta for item in held & set(query))
        similarity[session] = shared / (len(set(query)) ** lam * len(held) ** (1 - lam))
    for session in nearest(similarity, met, k_top):
        scores.update(dict.fromkeys(data.sessions[session], similarity[session]))
    return scores


def vmis(data, query, k_recent, k_top, last):
    query = data.known(query)[-last:]
    position = {item: place for place, item in enumerate(query, 1)}
    met, scores = data.most_recent(query, k_recent), Counter()
    shared = {s: [position[i] for i in set(data.sessions[s]) if i in position] for s in met}
    for session in nearest({s: sum(shared[s]) for s in met}, met, k_top):
        match = max(0, 1 - 0.1 * (len(query) - max(shared[session]) + 1))
        for item in set(data.sessions[session]):
            idf = log(sum(data.degree.values()) / data.degree[item])
            scores[item] += idf * match * sum(shared[session]) / len(position)
    return +scores


def vstan(data, query, l1, l2, l3, l4, l5):
    query, scores = data.known(query), Counter()
    back = {item: len(query) - place for place, item in enumerate(query, 1)}
    weight = {item: exp(-steps / l1) for item, steps in back.items()}
    for session in data.most_recent(query, 10**6):
        place = {item: at for at, item in enumerate(data.sessions[session])}
        shared = [item for item in place if item in weight]
        similarity = sum(map(weight.get, shared)) / sqrt(
            sum(w * w for w in weight.values()) * len(place)
        )
        similarity *= exp(-(data.rows[-1][2] - data.ends[session]) / (l2 * 86_400))
        anchor = min(shared, key=back.get)
        for item in place:
            near = exp(-abs(place[item] - place[anchor]) / l3) * exp(-back[anchor] / l4)
            scores[item] += (
                similarity * near * (1 + l5 * log(len(data.sessions) / data.degree[item]))
            )
    return scores


def iknn(data, query, reg, alpha):
    return {
        other: both / (data.degree[item] + reg) ** alpha / (data.degree[other] + reg) ** (1 - alpha)
        for item in data.known(query)[-1:]
        for other in data.degree
        if (both := len(data.holders(item).keys() & data.holders(other).keys()))
    }


def rules(data, query, steps):
    scores = Counter()
    for session, clicks in data.sessions.items():
        for (a, first), (b, second) in combinations(enumerate(clicks), 2):
            if [first] == data.known(query)[-1:] and b - a <= steps and session != data.own:
                scores[second] += 1 / (b - a)
    return scores


def trending(data, half_life):
    return {
        item: sum(
            0.5 ** ((data.rows[-1][2] - data.rows[at][2]) / 3600 / half_life)
            for at in held.values()
        )
        for item, held in data.recency.items()
    }


def item_edges(data, window=100, cosine=False):
    counts = Counter()
    for clicks in data.sessions.values():
        for (a, one), (b, other) in combinations(enumerate(dict.fromkeys(clicks)), 2):
            counts[min(one, other), max(one, other)] += b - a <= window
    return [
        (a, b, count / sqrt(data.degree[a] * data.degree[b]) if cosine else count)
        for (a, b), count in counts.items()
    ]


def widths_by_hops(edges, source):
    """For 1, 2, 3... hops at most: the capacity of each item."""
    widths = {source: inf}
    for _ in {item for a, b, _ in edges for item in (a, b)}:
        before = dict(widths)
        for (a, b, weight), flipped in product(edges, (False, True)):
            a, b = (b, a) if flipped else (a, b)
            widths[b] = max(widths.get(b, 0), min(before.get(a, 0), weight))
        yield {item: width for item, width in widths.items() if width and item != source}


def capacities(edges, source):
    return [{}, *widths_by_hops(edges, source)][-1]


def bcsp(edges, source):
    best = {}
    for hops, widths in enumerate(widths_by_hops(edges, source), 1):
        best |= {item: max(best.get(item, 0), width / hops) for item, width in widths.items()}
    return best


def forest_hops(edges, source, order):
    """Hops from the source in Kruskal's forest, where `order` lists items by first appearance."""
    forest = []
    for a, b, weight in sorted(edges, key=lambda e: (-e[2], sorted(map(order.index, e[:2])))):
        if weight and a != b and b not in capacities(forest, a):
            forest.append((a, b, weight))
    hops = {}
    for count, widths in enumerate(widths_by_hops(forest, source), 1):
        hops = dict.fromkeys(widths, count) | hops
    return hops
