"""The names of bones. A bone map numbers them from 1, in the order of `BONES`."""

VERTEBRAE = (
    *(f"C{level}" for level in range(1, 8)),
    *(f"T{level}" for level in range(1, 13)),
    *(f"L{level}" for level in range(1, 6)),
)
PAIRED_BONES = ("hip_bone", "rib", "clavicle", "scapula", "humerus", "femur")
NAMED_BONES = ("skull", *VERTEBRAE, "sacrum", "sternum", *PAIRED_BONES, "other")
"""What the anatomy network tells apart. `other` is the forearm, the hand, and what lies below the femur."""
SPINE_PARTS = ("C", "T", "L")
"""A vertebra whose level is unsure."""
BONES = (*NAMED_BONES, *SPINE_PARTS)
"""Stored in cases: add at the end, never reorder."""

_REGIONS = {
    "skull": ("skull",),
    "cervical_spine": ("C", *VERTEBRAE[:7]),
    "thoracic_spine": ("T", *VERTEBRAE[7:19]),
    "lumbosacral_spine": ("L", *VERTEBRAE[19:], "sacrum"),
    "pelvis": ("hip_bone",),
    "thorax": ("rib", "sternum", "clavicle", "scapula"),
    "limbs": ("humerus", "femur", "other"),
}
REGION_OF_BONE = {bone: region for region, bones in _REGIONS.items() for bone in bones}


def bone_number(name: str) -> int:
    return BONES.index(name) + 1
