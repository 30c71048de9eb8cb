"""A small site on loopback, with a link for each of the usual reasons to drop one."""
