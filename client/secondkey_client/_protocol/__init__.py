"""A run's and a call's way through the gate, written once for the blocking and the async client."""
