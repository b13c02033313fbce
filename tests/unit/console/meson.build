test('console', executable('console_test',
  'calm.c',
  'commands.c', 'console_test.c', 'counters.c', 'doctor.c', 'history.c', 'jobs.c', 'keys.c',
  'reroute.c', 'tenants.c',
  'observer.c', 'inventory.c', 'survey.c',
  'slow_jobs.c', 'verdicts.c',
  'vports.c', 'vports_sa.c',
  dependencies: [suite, sim, commands]), timeout: 120)
