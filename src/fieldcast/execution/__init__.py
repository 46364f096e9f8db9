"""Task execution: executors, checkpoints and memory limits."""
