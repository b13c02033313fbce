routing_sources += files('changes.c', 'messages.c', 'sl2vl.c', 'turns.c', 'verify.c')
