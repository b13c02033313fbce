/* The files of this test program. */
#pragma once

#include "support/suite.h"

void add_ledger_tests(TCase *tests);
void add_store_tests(TCase *tests);
void add_format_tests(TCase *tests);
void add_protocol_tests(TCase *tests);
void add_election_tests(TCase *tests);
void add_takeover_tests(TCase *tests);
void add_read_back_tests(TCase *tests);
void add_sm_address_tests(TCase *tests);
void add_stranger_tests(TCase *tests);
void add_outage_tests(TCase *tests);
void add_copy_tests(TCase *tests);
void add_secret_tests(TCase *tests);
void add_policy_record_tests(TCase *tests);
void add_access_tests(TCase *tests);
void add_random_tests(TCase *tests);
void add_tenant_tests(TCase *tests);
