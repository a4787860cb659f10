# For `dagster dev` in the checkout. `pseudosim ui` keeps its own settings in the home.
telemetry:
  enabled: false
