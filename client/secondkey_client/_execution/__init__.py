"""Running a tool under its grant, and turning what it did into a receipt."""
