/* A policy as a standby or the store hands it over. */
#include "fuzz/config_fuzz.h"

#include "config/codec.h"
#include "config/print_policy.h"
#include "ib/smp.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GBytes) bytes = g_bytes_new(data, size);
	const struct policy *policy = policy_decode(bytes);

	if (!policy)
		return 0;

	g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint16_t));
	g_autoptr(GString) text = g_string_new(NULL);
	struct policy_port port = { 0x11, NODE_CA, false, "host", 1 };
	struct path_query query = { port, port, .pkey = PKEY_DEFAULT, .has_service_id = true,
				    .lanes = 2 };
	struct path_qos terms;

	policy_pkeys(policy, &port, keys);
	g_assert((g_array_index(keys, uint16_t, 0) & PKEY_BASE) == PKEY_DEFAULT);
	policy_path(policy, &query, &terms);
	g_assert(terms.sl < 16);
	print_partitions(text, policy);
	print_rules(text, policy);
	policy_unref(policy);
	return 0;
}
