"""What the blend's kernel works out for one query."""

import numpy as np

import nextclick
from nextclick.retrieval.answer import start_engine
from nextclick.retrieval.engine import new_lists
from nextclick.retrieval.query import QUERY


def inside(model, visit):
    """The memory of one query, and the ids of its candidates."""
    searcher = model._writer.searcher
    index, config = searcher.index, searcher.model
    parameters = config.parameters(index, searcher.prepared)
    recording = parameters.memory.recording
    recording.size["wanted"] = 1
    clicks = np.array(searcher.clicks_of(visit), np.uint32)
    engine, answer = start_engine(index, parameters, config.needs(3000))
    answer(
        engine,
        searcher.request(nextclick.ListOptions(n=1, repeats="allow", fill=False)),
        clicks,
        np.array([(0, len(clicks), 0, 0)], QUERY),
        new_lists(1, 1),
    )
    candidates = recording.items[0, : recording.counts[0]]
    return parameters, [index.vocabulary.ids[item] for item in candidates]
