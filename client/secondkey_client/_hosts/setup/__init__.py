"""What `secondkey-client setup` does with a host's settings. The hook never imports it while it handles an event."""
