test('api', executable('api_test',
  'api_test.c', 'login.c', 'neutron.c', 'pkeys.c', 'relay.c', 'requests.c',
  dependencies: [suite, sim, api_core]))
