"""What an instructor does before grading: make, test and release assignments."""
