# For teams with their own Prefect server and work pools. docs/scheduling.md has the commands.
name: shoal

# Workers start in a temporary folder. SHOAL_PROJECT, read at deploy time, is the folder that holds config/.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $SHOAL_PROJECT }}"

definitions:
  work_pool: &work_pool
    name: shoal
    job_variables:
      env:
        DO_NOT_TRACK: "1"
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
  # Runs never overlap, and after an outage one runs while the rest of the backlog is cancelled.
  one_at_a_time: &one_at_a_time
    limit: 1
    collision_strategy: CANCEL_NEW

deployments:
  - name: load-shapes
    entrypoint: shoal.flows.orchestrated.cluster_curves
    parameters:
      job: config/shape.toml
    schedules:
      - cron: "0 2 * * *"
        timezone: Europe/London
    work_pool: *work_pool
    concurrency_limit: *one_at_a_time

  - name: label-new-days
    entrypoint: shoal.flows.orchestrated.predict
    parameters:
      job: config/predict.toml
    schedules:
      - interval: 3600
    work_pool: *work_pool
    concurrency_limit: *one_at_a_time
