"""The CPU schedule: a work-item to a core, wide vectors, and local memory as cache."""
