suite = declare_dependency(
  sources: files('suite.c'),
  include_directories: include_directories('..'),
  dependencies: [base, check])

shapes = declare_dependency(
  link_with: static_library('shapes', 'cluster_jobs.c', 'shapes.c', include_directories: include_directories('..'),
                            dependencies: base),
  include_directories: include_directories('..'),
  dependencies: routing)
