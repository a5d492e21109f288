"""Let a notebook that was written for Colab or a laptop run here unchanged."""
