"""What a model scores and gets wrong, as tables and pictures."""
