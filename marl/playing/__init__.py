"""A person against a policy."""
