"""Pages and terminal tables. They read results and compute none."""
