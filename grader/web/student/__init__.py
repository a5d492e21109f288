"""What students see and do: pages, and the addresses that `grader submit` uses."""
