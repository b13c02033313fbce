routing_sources += files('changes.c', 'groups.c', 'messages.c', 'sl2vl.c', 'turns.c', 'verify.c')
