routing_sources = []
foreach part : ['graph', 'common', 'tree', 'general', 'jobs', 'engine', 'verify', 'rollout', 'multicast',
                'adaptive', 'quality', 'formats']
  subdir(part)
endforeach

routing = declare_dependency(
  link_with: static_library('routing', routing_sources, dependencies: [base, libm],
    include_directories: include_directories('.')),
  dependencies: [base, libm])
