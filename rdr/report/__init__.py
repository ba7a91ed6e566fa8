"""Tables and plots. They format what they are given, and compute nothing."""
