/* What policy.c asks of the other files of this folder. */
#pragma once

#include "policy/rules.h"

void partition_free(void *data);
void partitions_finalise(struct policy *policy);
void partition_index_free(struct partition_index *index);

void qos_rules_finalise(struct policy *policy);
