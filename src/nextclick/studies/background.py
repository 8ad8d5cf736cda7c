"""What the reader of a study needs to know: where it comes from, and what its terms mean."""

from nextclick.reports.document import Section, Table

PAPER = (
    "This repeats, on your log, an experiment of Guo, Tang, Ye, Liu and Zhang, “An Adjustable Heat "
    "Conduction based KNN Approach for Session-based Recommendation” (2018, arXiv:1807.05739), "
    "called “the paper” below. Tables and figures are numbered as there. Terms are explained "
    "at the end."
)
SLIDES = (
    "This repeats an experiment from the slides of Boubekki, Brefeld, Lucchesi and Stille, "
    "“Propagating Maximum Capacities for Recommendation”. Terms are explained at the end."
)
CKNN_TERMS = "CKNN", "DSM", "Original", "EPCS", "EPCSR"
METRIC_TERMS = "HR, MRR", "Coverage", "Tie"
_TERMS = {
    "IKNN": "Item nearest neighbours: the items that most often share a session with the last one.",
    "CKNN": "Contextual nearest neighbours: the items of past sessions that resemble this one.",
    "DSM": "The paper's diffusion-based similarity of two sessions. Its exponent lam sets how "
    "little a long neighbour is penalised, and beta how much a popular shared item is.",
    "MD, HC, MDHC": "Mass diffusion, heat conduction and their hybrid: DSM with beta 1, and with "
    "lam 1, 0 and 0.5. Cosine is DSM with beta 0 and lam 0.5.",
    "Original": "Candidate neighbours are the most recent sessions that share any item.",
    "EPCS": "Candidates are chosen click by click. The item just clicked gets its share of them, "
    "and the most recent of the previous candidates fill the rest.",
    "EPCSR": "As EPCS, but a random sample of the previous candidates fills the rest.",
    "Ours": "popular and trending list the same items for everyone. rules counts what followed the "
    "last item. vmis and vstan are other session neighbour models. blend is nextclick's default.",
    "Co-occurrence": "The number of sessions that hold both items, which is their edge's weight.",
    "Cosine": "Co-occurrence over the geometric mean of the two items' sessions.",
    "Double rank": "Co-occurrence, with popularity to break its ties.",
    "BCSP": "Bicriterion shortest paths, the slides' baseline. In our reading, an item scores the "
    "best ratio of capacity to hops among the paths to it.",
    "Capacity": "A path between two items is as strong as its lightest edge. Their capacity is "
    "that of their strongest path.",
    "Capacity, hops": "Capacity, with fewer edges on the path to break its ties.",
    "Buckets": "For each whole weight, the groups of items that heavier edges connect.",
    "Forest": "A maximum spanning forest: the fewest edges that keep every capacity.",
    "HR, MRR": "The hit rate is the share of targets that were in the list. The mean reciprocal "
    "rank is the mean of 1 / the target's place.",
    "Coverage": "The share of the known items that any list held.",
    "Tie": "Results tie if the 95% interval of their difference, paired by session, spans zero.",
}


def terms(*names: str) -> Section:
    rows = [{"term": name, "meaning": _TERMS[name]} for name in names]
    return Section("Terms", "", [Table({"term": ("Term", ""), "meaning": ("Meaning", "")}, rows)])
