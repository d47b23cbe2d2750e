"""The augmentations of Bilot et al. (CSNet 2023) by name, in the order of their heatmap."""

KINDS = {
    "identity": ("identity",),
    "attributive": ("perm-all-edges", "perm-edges", "mask-all-edges", "mask-edges"),
    "topological": ("drop-nodes", "drop-edges"),
    "hybrid": ("add-real-nodes", "add-real-edges", "add-rand-edges"),
}
PUBLISHED = tuple(name for names in KINDS.values() for name in names)
WITHOUT_RATE = ("identity", "perm-all-edges", "mask-all-edges")
ENCODER, OBJECTIVE = "e-graphsage", "dgi"
BASELINE = {"positive": "identity", "negative": "perm-all-edges"}
