/* Connects the parts of a manager, once all exist. Until then, and afterwards, none is told. */
#pragma once

#include "manager/manager.h"

void manager_connect(struct manager *manager);
void manager_disconnect(struct manager *manager);
