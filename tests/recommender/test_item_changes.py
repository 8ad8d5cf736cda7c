import pytest

import nextclick
from nextclick.data.events import Event, Events
from nextclick.models.blend import history


@pytest.mark.parametrize("attribute", ["title", "colour"], ids=["in place", "on a copy"])
def test_changing_an_item_makes_no_pass_over_the_visitors(monkeypatch, attribute):
    events = [Event(n // 2, "abc"[n % 3], n * 10**9, visitor_id=n // 6) for n in range(60)]
    items = [{"id": item, "title": f"tent {item}"} for item in "abc"]
    model = nextclick.fit(Events.of(events), "blend:examples=0", items=items)
    rates, passes = model._writer.searcher.prepared["return_rates"], []
    measure = history.return_rates
    monkeypatch.setattr(history, "return_rates", lambda index: passes.append(1) or measure(index))

    model.set_item("a", **{attribute: "red tent"})
    assert len(rates) == 4 and passes == []  # three items, and their mean
    assert model._writer.searcher.prepared["return_rates"] is rates
    model.retrain()
    assert passes
