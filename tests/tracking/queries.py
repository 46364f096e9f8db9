"""Queries of an MLflow store."""


def get_runs(client):
    """Return the runs of fieldcast's experiment as (parents, children), in the order of creation."""
    experiment = client.get_experiment_by_name("fieldcast")
    runs = client.search_runs([experiment.experiment_id], order_by=["start_time ASC"]) if experiment else []
    runs = [client.get_run(run.info.run_id) for run in runs]
    children = [run for run in runs if "mlflow.parentRunId" in run.data.tags]
    return [run for run in runs if "mlflow.parentRunId" not in run.data.tags], children


def get_parent_statuses(client):
    return [run.info.status for run in get_runs(client)[0]]
