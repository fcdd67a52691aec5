"""Reads for the doors. Some first store a deadline that has passed; none changes anything else."""
