"""Random models, checked at every stage of the compiler. `scripts/fuzz` runs them."""
