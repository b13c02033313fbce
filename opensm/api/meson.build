api_description = custom_target('api_description', input: 'openapi.json', output: 'openapi.c',
  command: [embed, '@OUTPUT@', '@INPUT@'])
install_data('openapi.json', install_dir: get_option('datadir') / 'doc/ibsmd')

# All but the server need only a manager, so they run on the modelled fabric too.
api_core_needs = [commands, crypt]
api_core = declare_dependency(
  link_with: static_library('api_core',
    'body.c', 'dispatch.c', 'exchange.c', 'fabric.c', 'jobs.c', 'login.c', 'neutron.c',
    'pkeys.c', 'routes.c', api_description,
    dependencies: api_core_needs),
  dependencies: api_core_needs)

api = declare_dependency(
  link_with: static_library('api', 'page.c', 'server.c', dependencies: [api_core, console]),
  dependencies: [api_core, console])
