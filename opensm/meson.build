# Each folder may use those listed before it. All of these run unchanged in tests/sim.
sm_sources = []
foreach part : ['policy', 'config', 'model', 'ledger', 'core', 'store', 'mcast', 'discovery',
                'plan', 'apply', 'tenants', 'sweep', 'sa', 'ha', 'monitor', 'survey', 'manager']
  subdir(part)
endforeach

# GnuTLS is not linked; see config/listeners.c.
sm_needs = [mad_engine, routing, gnutls.partial_dependency(compile_args: true),
            cc.find_library('dl'), jansson, sqlite, xxhash, yaml]
sm = declare_dependency(
  link_with: static_library('sm', sm_sources, dependencies: sm_needs),
  include_directories: include_directories('.'),
  dependencies: sm_needs)

subdir('console')
subdir('api')
subdir('daemon')
