"""A small web on loopback, in which each kind of fate befalls a link."""
