from nextclick.folder.recovery import needed
from nextclick.storage.records import Erasure, Impression


def test_an_erased_sessions_impression_is_not_logged_again():
    erased, other, later = (
        Impression("a", 1, 0, 5),
        Impression("b", 2, 0, 6),
        Impression("c", 1, 0, 9),
    )
    erasure = Erasure(1, 7)
    assert needed([], [erased, other, erasure, later]) == [erasure, other, later]
    assert needed([erasure], [erased, other]) == [other]
