# Each NAME.c becomes the program tests/bench/NAME. One line each: the name and its dependencies.
benchmarks = {
  'partitions': [sim],
  'jobs': [shapes, sm],
  'model_scale': [sim],
  'paths': [sim],
  'rollout': [shapes],
  'routing': [shapes, sm],
  'smp_rate': [mad_engine, host],
}

foreach name, needs : benchmarks
  executable(name, name + '.c', include_directories: include_directories('..'), dependencies: needs)
endforeach
