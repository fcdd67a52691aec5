"""Rules that remember: running totals for `over`, and an index of earlier calls for `after` and `unless_after`."""
