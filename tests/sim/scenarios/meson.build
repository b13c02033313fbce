test('model', executable('model_test', 'model_test.c', dependencies: [suite, sim]))
test('scenarios', executable('scenarios_test', 'scenario.c', 'devices.c', 'repair.c', 'traps.c',
                             dependencies: [suite, sim]), timeout: 120)
test('random_faults', executable('random_faults_test', 'random_faults.c', 'services.c',
                                 dependencies: [suite, sim]), timeout: 120)
test('adaptive', executable('adaptive_test', 'adaptive.c', dependencies: [suite, sim]), timeout: 120)
test('slow_devices', executable('slow_devices_test', 'slow_devices.c', dependencies: [suite, sim]),
     timeout: 120)
