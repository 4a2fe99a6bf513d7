"""The built-in methods for the benchmark tasks, and the code that they share. No method sees the test answers."""
