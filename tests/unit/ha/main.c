/* The ledger, the store, the election and replication. */
#include "tests.h"

void add_tests(TCase *tests)
{
	add_ledger_tests(tests);
	add_store_tests(tests);
	add_format_tests(tests);
	add_protocol_tests(tests);
	add_election_tests(tests);
	add_takeover_tests(tests);
	add_read_back_tests(tests);
	add_sm_address_tests(tests);
	add_stranger_tests(tests);
	add_outage_tests(tests);
	add_copy_tests(tests);
	add_secret_tests(tests);
	add_policy_record_tests(tests);
	add_access_tests(tests);
	add_random_tests(tests);
	add_tenant_tests(tests);
}
