- id: envgen-check
  name: envgen make --check
  description: Fails when a generated environment is missing, stale or edited. Offline and read-only.
  entry: envgen make --check
  language: python
  always_run: true
  pass_filenames: false
