"""Users' functions and classes: how they reach the workers, and how a build knows that they have changed."""
