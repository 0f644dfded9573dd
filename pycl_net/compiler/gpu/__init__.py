"""The schedule for GPUs: vectors of four, and neighbouring work-items on neighbouring channels."""
