# Warnings and summaries only. Set the level of kedro to INFO to log each node and dataset.
version: 1
disable_existing_loggers: false
handlers:
  terminal:
    class: logging.StreamHandler
    stream: ext://sys.stderr
loggers:
  kedro: {level: CRITICAL, handlers: [terminal], propagate: false}
  fieldcast: {level: INFO, handlers: [terminal], propagate: false}
  # It warns of each partial run that it records no run status for.
  kedro_viz.integrations.kedro.run_hooks: {level: ERROR}
