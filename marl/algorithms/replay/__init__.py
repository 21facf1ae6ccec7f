"""What the algorithms that learn from replayed moves share."""
