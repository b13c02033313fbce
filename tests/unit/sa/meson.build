test('sa', executable('sa_test', 'client.c', 'linux_test.c', 'load_test.c', 'multicast_test.c',
                      'paths_test.c', 'records_test.c', 'registry_test.c', 'share_test.c',
                      'routers_test.c', 'trust_model_test.c',
                      dependencies: [suite, sim]),
     timeout: 120)
