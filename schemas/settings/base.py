from msgspec import Struct


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of settings. A rule that spans several of them goes in `__post_init__`, as a ValueError."""
