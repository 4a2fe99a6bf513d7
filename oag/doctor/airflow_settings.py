"""Print, as JSON, the settings of Airflow that limit how long a task may wait and run.

Airflow's own Python runs this file, so it imports nothing of oag.
"""

import json
from typing import Any

from airflow import __version__
from airflow.configuration import conf
from airflow.providers_manager import ProvidersManager


def main() -> None:
    """Print Airflow's version, executors, broker type and timeouts as one line of JSON."""
    ProvidersManager().initialize_providers_configuration()
    celery: dict[str, Any] = {
        "broker_url": conf.get("celery", "broker_url", fallback="redis://"),
        "task_acks_late": conf.getboolean("celery", "task_acks_late", fallback=True),
        "broker_transport_options": {
            "visibility_timeout": conf.get("celery_broker_transport_options", "visibility_timeout", fallback=None)
        },
    }
    celery |= conf.getjson("celery", "extra_celery_config", fallback={})  # type: ignore[arg-type]
    if not conf.get("celery", "celery_config_options", fallback="airflow.").startswith("airflow."):
        celery |= conf.getimport("celery", "celery_config_options")
    visibility = celery["broker_transport_options"].get("visibility_timeout")
    settings = {
        "version": __version__,
        "executors": conf.get("core", "executor"),
        "queue_seconds": conf.getfloat("scheduler", "task_queued_timeout"),
        "token_seconds": conf.getfloat("execution_api", "jwt_expiration_time"),
        "broker": str(celery["broker_url"]).partition("://")[0],  # The rest may hold a password.
        "acks_late": bool(celery["task_acks_late"]),
        "visibility_seconds": float(visibility) if visibility else None,
    }
    print(f"\n{json.dumps(settings)}")


if __name__ == "__main__":
    main()
