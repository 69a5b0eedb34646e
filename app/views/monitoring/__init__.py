"""What the monitoring page and its text say."""
