"""A build's recipe: what it was asked to do, in a form from which it can be made again."""
