"""Models and their labelled results."""
