import pickle
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from recording import inside
from samples import frame, logs
from twins import Log

import nextclick
from nextclick.errors import DamagedError
from nextclick.folder.compacting import compacted
from nextclick.index.retention import Retention
from nextclick.models.blend import limits
from nextclick.models.blend.feature_groups import SEQUENCE
from nextclick.models.blend.sequence import encoder, schedule, table, trainer
from nextclick.models.blend.sequence.statistics import item_statistics
from nextclick.models.blend.weights import views


def unit(vector):
    return vector / np.linalg.norm(vector)


def slow_session(weights, latest):
    """From the vectors of a session's clicks, newest first."""
    first, bias, second, recency, affinity = views(weights, encoder.ENCODER_SHAPES)
    latest = latest[: encoder.WINDOW]
    shares = np.exp(recency[: len(latest)] + affinity[: len(latest)] * (latest @ latest[0]))
    mean = shares @ latest / shares.sum()
    return unit(mean + (np.append(mean, latest[0]) @ first + bias).clip(0) @ second)


def trained_by(model):
    return model._writer.searcher.trained


def vectors_in(trained):
    ids = msgspec.json.decode(trained["vector_items"].tobytes())
    return dict(zip(ids, trained["vectors"] / table.VECTOR_SCALE, strict=True))


def test_the_gradient_matches_finite_differences():
    random, rows = np.random.default_rng(0), 40
    learner = trainer.SequenceTrainer(rows, random)
    targets = np.arange(trainer.BATCH) + 12
    starts = targets - random.integers(1, 13, trainer.BATCH)
    steps = trainer.Steps(random.integers(1, rows, 300).astype(np.uint32), starts, targets)
    drawn = np.sort(np.arange(trainer.NEGATIVES) % (rows - 1) + 1)
    # Each row stands for itself alone, so the sampled softmax is the full one.
    slots = learner.backward(steps, drawn, np.bincount(drawn) / len(drawn))

    def loss(weights, vectors):
        sessions = [
            slow_session(weights, vectors[steps.rows[start:end][::-1]])
            for start, end in zip(starts, targets, strict=True)
        ]
        logits = encoder.TEMPERATURE * np.array(sessions) @ vectors[1:].T
        own = logits[np.arange(len(targets)), steps.rows[targets] - 1]
        return (np.log(np.exp(logits).sum(axis=1)) - own).sum() / encoder.TEMPERATURE

    touched = learner._vectors.touched[:slots]
    to_vectors = np.zeros((rows, encoder.DIMENSIONS))
    to_vectors[touched[touched > 0]] = learner._vectors.gradients[:slots][touched > 0]
    weights, vectors = learner.weights.astype(float), learner.vectors.astype(float)
    moves = [(0 * weights, to_vectors)]
    for part in range(len(encoder.ENCODER_SHAPES)):
        moves.append((0 * weights, 0 * vectors))
        views(moves[-1][0], encoder.ENCODER_SHAPES)[part][:] = learner._to[part]
    for of_weights, of_vectors in moves:
        up, down = (loss(weights + e * of_weights, vectors + e * of_vectors) for e in (1e-7, -1e-7))
        expected = (of_weights**2).sum() + (of_vectors**2).sum()
        assert (up - down) / 2e-7 == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("clicks", [1, 3, 14])
def test_features_match_a_slow_twin(blend, clicks):
    trained = trained_by(blend)
    vectors = vectors_in(trained)
    visit = list(vectors)[:clicks]
    parameters, candidates = inside(blend, visit)
    session = slow_session(trained["encoder"], np.array([vectors[item] for item in visit[::-1]]))
    likeliest = parameters.memory.likeliest_scores > 0
    ids = blend._writer.index.vocabulary.ids
    centre = unit(
        parameters.memory.likeliest_scores[likeliest]
        @ [vectors.get(ids[item], 0 * session) for item in parameters.memory.likeliest[likeliest]]
    )
    first = parameters.rankers.layouts[0]["sequence"]
    for item, row in zip(candidates, parameters.memory.recording.features[0], strict=False):
        found = row[first:][[SEQUENCE.to_session, SEQUENCE.to_centre, SEQUENCE.to_current]]
        others = np.array([session, centre, vectors[visit[-1]]])
        expected = 2 * others @ vectors[item] + 1.5 if item in vectors else [0, 0, 0]
        assert found == pytest.approx(expected, abs=1e-4)


@given(logs)
def test_statistics_match_a_slow_twin(rows):
    sessions = list(Log(rows).sessions.values())
    index = nextclick.fit(frame(rows), "popular")._writer.index
    ids = index.vocabulary.ids
    found = item_statistics(index, np.arange(len(ids), dtype=np.uint32), len(ids), 2**62)
    usual = len(sessions) / sum(map(len, sessions))
    for item, row in zip(ids, found, strict=True):
        lasts = sum(clicks[-1] == item for clicks in sessions)
        share = (lasts + 3 * usual) / (sum(clicks.count(item) for clicks in sessions) + 3)
        holders = sum(item in clicks for clicks in sessions)
        assert row[SEQUENCE.last_share] == pytest.approx(4 * share, rel=1e-5)
        assert row[SEQUENCE.sessions_then] == pytest.approx(np.log1p(holders) / 4, rel=1e-5)


def models_of(events, left):
    return list(schedule.sequence_models(events, events.order(), left, np.random.default_rng(0)))


def test_a_model_knows_nothing_of_the_clicks_that_it_leaves_for_the_ranker(shop):
    events = shop.clicks.take(shop.clicks.order())
    # Two items trade places in the last clicks only.
    one, other = np.argsort(-np.bincount(events.items))[:2]
    items = events.items.copy()
    items[-3000:][events.items[-3000:] == one] = other
    items[-3000:][events.items[-3000:] == other] = one
    (early, last), (same, changed) = (
        models_of(log, [3000, 0]) for log in (events, replace(events, items=items))
    )
    assert all(np.array_equal(early[name], same[name]) for name in early)
    assert not np.array_equal(last["vectors"], changed["vectors"])


def test_a_log_whose_items_are_soon_replaced_gets_no_vectors(shop):
    assert schedule.suits_vectors(shop.clicks.items)
    assert not schedule.suits_vectors(shop.clicks.items[:5000])
    assert not schedule.suits_vectors(np.arange(50_000) // 100)


def test_only_the_items_in_most_sessions_get_vectors(shop, monkeypatch):
    monkeypatch.setattr(schedule, "MOST_VECTORS", 30)
    vectors = vectors_in(models_of(shop.clicks, [0])[0])
    counts = dict(
        shop.clicks.to_frame().unique(["session_id", "item_id"])["item_id"].value_counts().rows()
    )
    assert sorted(map(counts.get, vectors)) == sorted(counts.values())[-30:]


def test_lists_survive_pickling_and_a_rebuild_that_numbers_items_afresh(blend):
    model = pickle.loads(pickle.dumps(blend))
    assert model.recommend([1, 2]) == blend.recommend([1, 2])
    vectors, first = vectors_in(trained_by(model)), model._writer.index.vocabulary.ids[0]
    model.learn_click("early", "older than all", time=1)
    searcher = model._writer.compact()
    number = searcher.index.vocabulary.find(first)
    row = searcher.prepared["vector_table"][searcher.prepared["vector_rows"][number]]
    assert number == 1
    assert row[: encoder.DIMENSIONS] / table.VECTOR_SCALE == pytest.approx(vectors[first])


@pytest.mark.parametrize("retrain", [False, True])
def test_a_snapshot_keeps_or_trains_what_a_plain_rebuild_does(blend, tmp_path, retrain):
    plain, saved = (pickle.loads(pickle.dumps(blend)) for _ in range(2))
    for model in (plain, saved):
        model.learn_click("early", "older than all", time=1)
    plain._writer.rebuild(retrain=retrain)
    with compacted(saved._writer, tmp_path, Retention(), retrain):
        assert len(trained_by(saved)["vectors"]) > 0
    np.testing.assert_equal(trained_by(saved), trained_by(plain))
    assert saved.recommend([1, 2]) == plain.recommend([1, 2])


def test_learning_does_not_change_the_statistics_at_the_next_rebuild(blend):
    model = pickle.loads(pickle.dumps(blend))
    for item in (1, 2, 1, 3):
        model.learn_click("new", item)
    before = model.recommend([1, 2])
    assert pickle.loads(pickle.dumps(model)).recommend([1, 2]) == before


def test_erasure_takes_the_vector_of_an_item_that_few_sessions_still_hold(blend, tmp_path):
    model = pickle.loads(pickle.dumps(blend))
    for session in "uvw":
        model.learn_click(session, 1)
        model.learn_click(session, "secret-item")
    model.retrain()
    assert "secret-item" in vectors_in(trained_by(model))
    model.forget("u")
    model.save(tmp_path / "two")
    assert "secret-item" not in vectors_in(trained_by(nextclick.load(tmp_path / "two")))
    model.forget("v")
    model.forget("w")
    model.save(tmp_path / "none")
    files = [path for path in (tmp_path / "none").rglob("*") if path.is_file()]
    assert not any(b"secret-item" in path.read_bytes() for path in files)


@pytest.mark.parametrize("name", ["vectors", "vector_items", "encoder", "vectors_until"])
def test_a_damaged_sequence_model_is_refused(blend, name):
    trained = trained_by(blend)
    assert table.from_arrays(trained)
    with pytest.raises(DamagedError):
        table.from_arrays(trained | {name: trained[name][:-1]})


def test_limits_beyond_the_memory_of_a_query_are_refused():
    with pytest.raises(DamagedError):
        limits.from_arrays(limits.to_arrays(limits.FULL._replace(span=33)))
