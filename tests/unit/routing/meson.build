test('routing', executable('routing_test',
  'adoption_test.c', 'cases.c', 'fresh_test.c', 'mft_test.c', 'multicast_test.c', 'jobs_test.c',
  'adaptive_test.c', 'growth_test.c', 'odd_cables_test.c', 'oracle.c',
  'quality_test.c', 'repair_test.c', 'rollout_test.c', 'verifier_test.c',
  dependencies: [suite, sim]), timeout: 120)
