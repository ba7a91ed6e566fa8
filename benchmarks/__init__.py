"""Long simulations and timings. Run each from the top of the checkout with ``python -m``."""
