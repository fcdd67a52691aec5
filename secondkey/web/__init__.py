"""What the doors share to answer an HTTP request: membership, view decorators and downloads."""
