"""What people would run instead."""
