"""The checks of `oag doctor` on installed packages and on Airflow's configuration."""

Check = tuple[str, bool | None, str]
"""What was looked at, whether it will do (None where it is optional and absent, or unknown), and what was found."""
