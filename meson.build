project('ibsmd', 'c',
  version: '0.3.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=3', 'debug=true'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DIBSMD_VERSION="@0@"'.format(meson.project_version()),
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68',
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wvla',
  '-Wno-unused-parameter', '-Wno-missing-field-initializers',
  language: 'c')

crypt = dependency('libcrypt')
curl = dependency('libcurl', include_type: 'system')
glib = dependency('glib-2.0', version: '>= 2.68', include_type: 'system')
gnutls = dependency('gnutls', include_type: 'system')
ibmad = dependency('libibmad')
ibumad = dependency('libibumad')
jansson = dependency('jansson', version: '>= 2.14')
libedit = dependency('libedit', include_type: 'system')
libm = cc.find_library('m')
libuv = dependency('libuv')
microhttpd = dependency('libmicrohttpd', include_type: 'system')
sqlite = dependency('sqlite3')
systemd = dependency('libsystemd')
threads = dependency('threads')
xxhash = dependency('libxxhash')
yaml = dependency('yaml-0.1')

base = declare_dependency(
  include_directories: include_directories('include'),
  dependencies: [glib, libm, threads])

embed = find_program('ibsmctl/report/embed.py')

subdir('libvendor')
subdir('routing')
subdir('opensm')

# ibsmctl/ has no meson.build, because its folder in the build would take the program's name.
ibsmctl_sources = files(
  # the client
  'ibsmctl/arguments.c', 'ibsmctl/cabling.c', 'ibsmctl/cli.c', 'ibsmctl/complete.c',
  'ibsmctl/daemon.c', 'ibsmctl/changes.c', 'ibsmctl/doctor.c', 'ibsmctl/each.c', 'ibsmctl/help.c',
  'ibsmctl/listings.c', 'ibsmctl/main.c', 'ibsmctl/metrics.c', 'ibsmctl/replies.c',
  'ibsmctl/audit.c', 'ibsmctl/backup.c', 'ibsmctl/design.c', 'ibsmctl/survey.c',
  'ibsmctl/shell.c', 'ibsmctl/status.c', 'ibsmctl/table.c', 'ibsmctl/top.c', 'ibsmctl/views.c',

  # plan and report
  'ibsmctl/plan/figures.c', 'ibsmctl/plan/forecast.c', 'ibsmctl/plan/jobs.c',
  'ibsmctl/plan/places.c',
  'ibsmctl/plan/oddities.c', 'ibsmctl/plan/plan.c', 'ibsmctl/plan/print.c',
  'ibsmctl/report/commands.c', 'ibsmctl/report/dot.c', 'ibsmctl/report/from_file.c',
  'ibsmctl/report/page.c', 'ibsmctl/report/slurm.c', 'ibsmctl/report/snapshot.c',
)
ibsmctl_needs = [console_common, sm, libedit]

executable('ibsmd', ibsmd_sources, dependencies: ibsmd_needs,
  install: true, install_dir: get_option('sbindir'))

executable('ibsmctl', ibsmctl_sources, dependencies: ibsmctl_needs,
  install: true, install_dir: get_option('sbindir'))

subdir('etc')
subdir('man')
subdir('tests')
