"""Who may do what, and whether a request is still authorised."""
