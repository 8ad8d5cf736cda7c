"""A served folder is a fitted base plus a log. The rules that join them are here, and only here.

1. The fitted file is the base, and the log adds what the base lacks (`refit`, `state`).
2. An event that is in both counts once (`matching`).
3. After `--replace`, the base is the only source of events up to its last one (`state`).
4. For an item's attributes, the later statement wins (`items`).
5. An erasure removes what came before it, from every base (`erasures`).
6. When the log has lost what a model holds, that is logged again (`recovery`).
"""
