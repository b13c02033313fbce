/* The `partition-export` command: all partitions in force, as a file would state them. */
#include <string.h>

#include "config/print_policy.h"
#include "console/commands.h"
#include "core/policy_record.h"
#include "policy/tenant_table.h"

static bool has_member_at_index0(const struct tenant_table *table, uint16_t pkey)
{
	for_each_tenant_member (member, table, pkey)
		if (member->index0 && !member->withheld)
			return true;
	return false;
}

/* In one step, so that the text is of one moment. */
void show_partition_export(struct call *call)
{
	const struct tenant_table *table = call->sm->tenant_table;
	const char *format = call_string(call, "format") ?: "yaml";
	bool yaml = g_str_equal(format, "yaml");

	if (!yaml && !g_str_equal(format, "conf")) {
		call_fail(call, FAULT_USAGE, "the format is yaml, or conf for partitions.conf");
		return;
	}

	void (*print)(GString *, const struct partition *) =
		yaml ? print_partition : print_partition_conf;
	const struct policy *policy = sm_policy_in_force(call->sm);
	GString *text = g_string_new(yaml ? "partitions:\n" : "");

	for (guint i = 0; i < policy->partitions->len; i++)
		print(text, policy->partitions->pdata[i]);
	for_each_tenant (tenant, table) {
		if (!tenant_in_force(policy, table, tenant->pkey))
			continue;

		struct partition *partition = tenant_as_partition(policy, table, tenant);

		g_string_append_printf(
			text, "%s# Made by command.%s\n", yaml ? "  " : "",
			!partition->goes_first && has_member_at_index0(table, tenant->pkey) ?
				" Only some members have it at index 0, which a file cannot say." :
				"");
		print(text, partition);
		partition_free(partition);
	}
	policy_unref(policy);
	call_long_text(call, g_string_free_to_bytes(g_string_append_c(text, '\0')));
}
