# The lab's tools. They judge the product, so they share no code with it and are never sanitized.
ibnetdisc = dependency('libibnetdisc', required: false)
if not ibnetdisc.found()
  subdir_done()
endif

unsanitized = ['b_sanitize=none']
alias_target('lab-tools',
  executable('fabcheck',
    files('tools/fabcheck/credit_loops.c', 'tools/fabcheck/fabric.c', 'tools/fabcheck/main.c',
          'tools/fabcheck/multicast.c', 'tools/fabcheck/routes.c', 'tools/fabcheck/snapshot.c',
          'tools/fabcheck/tables.c', 'tools/fabcheck/traffic.c'),
    dependencies: [glib, ibmad, ibnetdisc, ibumad, jansson],
    override_options: unsanitized),
  executable('saload', 'tools/saload.c',
    dependencies: [glib, ibmad, ibumad],
    override_options: unsanitized),
  shared_module('madtap', 'tools/madtap.c',
    dependencies: [ibumad, cc.find_library('dl')],
    override_options: unsanitized + ['b_asneeded=false']))
