/* Partitions and QoS rules as the items of their YAML sections. */
#pragma once

#include "policy/rules.h"

/* All but the members, as `key: value` with `separator` between them. */
void print_partition_settings(GString *out, const struct partition *partition,
			      const char *separator);
void print_partition(GString *out, const struct partition *partition);
/* As a definition in partitions.conf instead. */
void print_partition_conf(GString *out, const struct partition *partition);
void print_partitions(GString *out, const struct policy *policy);
void print_rules(GString *out, const struct policy *policy);
