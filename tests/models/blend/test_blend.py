import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from recording import inside
from samples import frame, log, logs, queries
from twins import Log

import nextclick
from nextclick.jit.simd import aligned
from nextclick.models.blend import network, ranker_training
from nextclick.models.blend.signals import DEGREES, SIGNALS
from nextclick.models.blend.weights import size_of


def slow_signals(data, query):
    latest = list(dict.fromkeys(reversed(data.known(query))))
    sums, met = {item: np.zeros(len(SIGNALS)) for item in data.degree}, set()
    for rank, lead in enumerate(latest, 1):
        fresh = [s for s in data.most_recent([lead], 100) if s not in met]
        met.update(fresh)
        for depth, clicks in enumerate(map(data.sessions.get, fresh)):
            anchor = max(at for at, item in enumerate(clicks) if item == lead)
            paired = anchor > 0 and clicks[anchor - 1 : anchor] == latest[1:2]
            for lane, signal in enumerate(SIGNALS.values()):
                shared = sum(
                    np.exp(-signal.rarity * int(DEGREES * np.log(data.degree[item])) / DEGREES)
                    * place**-signal.fading
                    for place, item in enumerate(latest, 1)
                    if item in clicks
                )
                weight = (
                    shared**signal.power * len(set(clicks)) ** -signal.length * rank**-signal.anchor
                )
                weight *= (paired or not signal.pair) / (1 + depth / (signal.recent or np.inf))
                for at, item in enumerate(clicks):
                    sums[item][lane] += weight * signal.place(
                        np.array(at - anchor), np.array(item in clicks[:at])
                    )
    return sums


@given(logs, queries)
def test_signals_match_a_slow_twin(rows, query):
    data, query = Log(rows), [*query, rows[0][1]]
    assume(max(map(len, data.sessions.values())) <= 32)  # longer neighbours are read in part
    parameters, candidates = inside(nextclick.fit(frame(rows), "blend:examples=0"), query)
    expected = slow_signals(data, query)
    totals = sum(expected.values()) + 1e-20
    assert sorted(candidates) == sorted(data.degree)
    for item, features in zip(candidates, parameters.memory.recording.features[0], strict=False):
        mantissa, exponent = np.frexp(4096 * expected[item] / totals + 1)
        assert features[: len(SIGNALS)] == pytest.approx(
            (exponent + 2 * mantissa - 2) / 4, abs=1e-3
        )


def test_the_kernel_and_the_trainer_agree_on_the_network(blend):
    parameters, candidates = inside(blend, [1, 2])
    width, recording = parameters.rankers.layouts[0]["width"], parameters.memory.recording
    net = network.as_network(blend._writer.searcher.trained["ranker"], width)
    inputs = recording.features[0, : len(candidates), :width]
    one = (
        inputs @ net.first + recording.contexts[0, :width] @ net.from_context + net.first_bias
    ).clip(0)
    probabilities = np.exp(
        (one @ net.second + net.second_bias).clip(0) @ net.last + inputs @ net.linear
    )
    expected = dict(zip(candidates, probabilities / probabilities.sum(), strict=True))
    found = blend.recommend([1, 2], 5, repeats="allow")
    assert net.last.any()
    assert found.scores == pytest.approx([expected[item] for item in found.items], rel=1e-3)


def test_the_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    batch = ranker_training.Examples(
        random.integers(0, 60, (6, ranker_training.KEPT, 48), np.uint8),
        random.random((6, 48)),
        random.random((6, ranker_training.KEPT)),
    )
    size = size_of(network.shapes(48, network.HIDDEN))
    weights, centre = random.normal(0, 0.2, size), (np.float32(0.5), 0.5)
    gradient = ranker_training.loss_and_gradient(weights, batch, centre)[1]
    for direction in random.normal(0, 1e-7, (5, size)):
        up, down = (
            ranker_training.loss_and_gradient(weights + sign * direction, batch, centre)[0]
            for sign in (1, -1)
        )
        assert (up - down) / 2 == pytest.approx(gradient @ direction, rel=1e-3)
    assert aligned(weights).ctypes.data % 64 == 0


def test_it_beats_its_fixed_weights_and_the_baselines(shop):
    trained, *others = nextclick.evaluate(
        shop.clicks, ["blend", "blend:examples=0", "cknn", "vstan", "rules"]
    ).results
    assert all(trained.mrr > other.mrr for other in others)


def test_a_query_of_unknown_items_leaves_the_other_examples_their_own_targets():
    # Each session opens with an item of its own, and then goes round a ring.
    ring = [f"new{n} " + " ".join(f"i{(n + step) % 40}" for step in range(3)) for n in range(1500)]
    found = nextclick.fit(log(*ring)).recommend(["i3"], repeats="allow")
    assert found.items[0] == "i4"
    assert found.scores[0] > 0.9


def test_training_is_seeded_whatever_the_threads(shop, blend):
    again = nextclick.fit(shop.clicks, items=shop.items, threads=1)
    assert again.recommend([1, 2]) == blend.recommend([1, 2])


def test_an_item_first_clicked_a_moment_ago_is_recommended(blend, tmp_path):
    blend.save(tmp_path)
    model = nextclick.load(tmp_path)
    model.set_item("new", available=True)  # its catalogue is closed
    for visitor in "uvw":
        model.learn_click(visitor, 30)
        model.learn_click(visitor, "new")
    assert "new" in model.recommend([30]).items
    for visitor in "uvw":
        model.forget(visitor)
    assert model.recommend([30]) == blend.recommend([30])


def test_a_second_hop_reaches_items_that_never_met():
    model = nextclick.fit(log("a b", "b c", *["x y"] * 3))
    assert model.recommend(["a"], 2).items == ["b", "c"]


def test_long_sessions_are_read_near_the_shared_click():
    model = nextclick.fit(log(" ".join(f"i{n}" for n in range(2000))))
    assert model.recommend([f"i{n}" for n in range(1500)], 1, repeats="skip-seen").items == [
        "i1500"
    ]


def test_the_behaviour_of_content_neighbours_stands_in_for_a_new_items():
    clicks = log(*["tent stove"] * 20, *["scarf hat"] * 20)
    items = pl.DataFrame(
        {
            "id": ["tent", "stove", "scarf", "hat", "burner", "cap"],
            "kind": ["shelter", "cooking", "neck", "head", "cooking", "head"],
        }
    )
    model = nextclick.fit(clicks, items=items)
    assert model.recommend(["tent"], 2).items == ["stove", "burner"]
    assert model.recommend(["cap"], 1, exclude=["hat"]).items == ["scarf"]
    assert "cap" not in model.recommend(["cap"]).items
    assert "with stove" in str(model.explain(["tent"], "burner"))
