"""The currency in which results are given, where the catalogue shows one."""

from price_parser import Price

from nextclick.catalogue.catalogue import Catalogue

_SAMPLE = 100  # of a column's distinct values


def _texts(catalogue: Catalogue, name: str | None) -> list[str]:
    if name is None:
        return []
    values = catalogue.columns[name].values
    sample = (values[code] for code in range(min(len(values), _SAMPLE)))
    return [value for value in sample if value and isinstance(value, str)]


def currency_of(catalogue: Catalogue) -> str | None:
    """From a column of currencies, or else from the prices. None if there are several."""
    shown = set(_texts(catalogue, catalogue.find_name("currency")))
    if not shown:
        prices = map(Price.fromstring, _texts(catalogue, catalogue.role("price")))
        shown = {price.currency for price in prices if price.currency}
    return shown.pop() if len(shown) == 1 else None
