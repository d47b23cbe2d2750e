"""Running trials: in this process, or on Ray Tune's workers."""
