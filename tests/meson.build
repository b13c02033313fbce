check = dependency('check', required: false)
if not check.found()
  subdir_done()
endif

subdir('support')
subdir('sim')
foreach area : ['ib', 'vendor', 'routing', 'formats', 'config', 'core', 'sa', 'ha',
                'console', 'api']
  subdir('unit' / area)
endforeach
subdir('fuzz')
subdir('bench')
subdir('system')
