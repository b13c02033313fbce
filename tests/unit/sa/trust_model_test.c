/* sa_enhanced_trust_model. Each test also runs without it, when its options have no effect. */
#include "client.h"

static void start_model(bool enabled, const char *options)
{
	g_autofree char *yaml = g_strdup_printf("sa_key: 0x5ec2e7\nsa_enhanced_trust_model: %s\n%s",
						enabled ? "true" : "false", options);

	start("star:3", yaml);
}

START_TEST(limits_hold_for_each_port)
{
	unsigned past = _i ? SA_NO_RESOURCES : SA_OK;

	start_model(
		_i,
		"sa_etm_max_num_mcgs: 2\nsa_etm_max_num_srvcs: 3\nsa_etm_max_num_event_subs: 4");
	for (unsigned port = 1; port <= 2; port++) {
		for (unsigned i = 0; i <= 2; i++)
			EQ(join(host(port), "::", JOIN_RDMA_CM, JOIN_FULL), i < 2 ? SA_OK : past);
		for (unsigned i = 0; i <= 3; i++)
			EQ(set(host(port), service(host(port), i, "a")), i < 3 ? SA_OK : past);
		for (unsigned i = 0; i <= 4; i++)
			EQ(set(host(port), subscription(1000 + i)), i < 4 ? SA_OK : past);
	}
}

START_TEST(an_untrusted_host_can_connect_and_no_more)
{
	struct question nodes = { METHOD_GET_TABLE, SA_NODE_RECORD };
	unsigned denied = _i ? SA_DENIED : SA_OK;

	start_model(_i, "");

	struct question path = path_between(host(1), host(2));

	EQ(join(host(1), BROADCAST, JOIN_BROADCAST, JOIN_FULL), SA_OK);
	EQ(ask(host(1), &path), SA_OK);
	path.method = METHOD_GET_TABLE;
	EQ(ask(host(1), &path), SA_OK);
	path.mask = SA_BIT(PR_SGID_BIT);
	EQ(ask(host(1), &path), denied);
	EQ(ask(host(1), &(struct question){ METHOD_GET_TABLE, SA_MCMEMBER_RECORD }), denied);
	EQ(ask(host(1), &nodes), denied);
	if (_i)
		SAYS("sa_refused", "h1", "sa_enhanced_trust_model");
	nodes.key = PRIVATE_KEY;
	EQ(ask(host(1), &nodes), SA_OK);
	EQ(set(host(1), alias(host(1), 1, 0xa1)), SA_OK);
	EQ(set(host(1), joining(host(2), BROADCAST, JOIN_BROADCAST, JOIN_FULL)), SA_OK);
}

START_TEST(proxies_and_aliases_can_be_forbidden)
{
	unsigned denied = _i ? SA_DENIED : SA_OK;

	start_model(_i, "sa_etm_allow_untrusted_proxy_requests: false\n"
			"sa_etm_allow_untrusted_guidinfo_rec: false");

	struct question changes[] = { joining(host(2), BROADCAST, JOIN_BROADCAST, JOIN_FULL),
				      service(host(2), 1, "a"), alias(host(1), 1, 0xa1) };

	for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
		EQ(set(host(1), changes[i]), denied);
		changes[i].key = PRIVATE_KEY;
		EQ(set(host(1), changes[i]), SA_OK);
	}
	EQ(join(host(1), BROADCAST, JOIN_BROADCAST, JOIN_FULL), SA_OK);
	EQ(set(host(1), service(host(1), 2, "own")), SA_OK);
}

void add_trust_model_tests(TCase *tests)
{
	tcase_add_loop_test(tests, limits_hold_for_each_port, 0, 2);
	tcase_add_loop_test(tests, an_untrusted_host_can_connect_and_no_more, 0, 2);
	tcase_add_loop_test(tests, proxies_and_aliases_can_be_forbidden, 0, 2);
}
