"""The tools with which a task builds its benchmark set from a snapshot, using Spark SQL."""
