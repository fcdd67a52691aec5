"""What the doors share to answer an HTTP request, such as membership, view decorators, polls and waiting."""
