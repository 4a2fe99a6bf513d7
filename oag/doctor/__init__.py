"""The checks of `oag doctor` on installed packages and on Airflow's configuration."""

Check = tuple[str, bool | None, str]
"""The name of a check, whether it passed (None if it is optional or could not be run), and a detail to print."""
