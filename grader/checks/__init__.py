"""What checks are written with, and the pytest session that runs them."""
