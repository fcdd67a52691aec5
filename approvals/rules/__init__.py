"""Who may do what, and whether a request's authority still holds."""
