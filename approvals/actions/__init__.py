"""Every write to a request or a run, a file for each."""
