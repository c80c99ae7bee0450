"""What `doctor` checks and `bench` measures on the user's own machine."""
