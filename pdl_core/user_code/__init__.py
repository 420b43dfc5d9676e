"""A user's own modules: finding them, fingerprinting what a name depends on, and carrying them to workers."""
