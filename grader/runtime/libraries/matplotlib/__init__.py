"""Read matplotlib's figures."""
