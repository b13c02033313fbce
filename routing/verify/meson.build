routing_sources += files('messages.c', 'sl2vl.c', 'suspects.c', 'turns.c', 'verify.c')
