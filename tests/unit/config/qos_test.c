/* QoS rules in both formats, and the terms that they give a path. */
#include "site.h"

#define sl_of(config, ...) ask(config, (struct path_query){ __VA_ARGS__ }, &(struct path_qos){ 0 })
#define SERVICE(id) .has_service_id = true, .service_id = (id)

/* The SL, or -1 if there is no path. */
static int ask(const struct config *config, struct path_query query, struct path_qos *terms)
{
	query.pkey = query.pkey ?: 0xffff;
	return policy_path(config->policy, &query, terms) ? terms->sl : -1;
}

START_TEST(rules_match_in_order)
{
	site_write("p", "a=0x10: 0x77;");

	const struct config *config = site_load("-P p -QY " SAMPLES "qos-policy.conf");
	struct policy_port login = { 1, NODE_CA, false, "login1 HCA-1", 1 }, target = { 0x2a };
	struct path_qos terms;

	ck_assert_int_eq(ask(config, (struct path_query){ login, target }, &terms), 2);
	ck_assert(terms.mtu_limit == 4 && terms.rate_limit == 7 && terms.lifetime == 12);
	ck_assert_int_eq(ask(config, (struct path_query){ target, login }, &terms), 0);
	ck_assert(!terms.mtu_limit && !terms.rate_limit && terms.lifetime == 18);
	ck_assert_int_eq(sl_of(config, { 0x77 }, { 0x31 }), 2);
	ck_assert_int_eq(sl_of(config, { 5, NODE_ROUTER }, target), 2);
	ck_assert_int_eq(sl_of(config, { 5, NODE_CA, true }, target), 2);
	ck_assert_int_eq(sl_of(config, login, { 0x30 }), 0);
	ck_assert_int_eq(sl_of(config, login, target, .pkey = 0x8010), -1);
	ck_assert_int_eq(sl_of(config, login, target, SERVICE(0x1060cbc)), 2);

	ck_assert_int_eq(sl_of(config, SERVICE(0x500), .has_qos_class = true, .qos_class = 11), 2);
	ck_assert_int_eq(sl_of(config, SERVICE(0x500), .qos_class = 11), 0);
	ck_assert_int_eq(sl_of(config, SERVICE(0x10000 + 150)), 1);
	ck_assert_int_eq(sl_of(config, SERVICE(0x1060cbc)), 3);
	ck_assert_int_eq(sl_of(config, .pkey = 0x20), 4);
	ck_assert_int_eq(sl_of(config, .destination = { 0x13 }), 5);
	ck_assert_int_eq(sl_of(config, .source = { 0x15 }), 6);
	ck_assert_int_eq(sl_of(config, .destination = { 0x14 }), 6);
	ck_assert_int_eq(sl_of(config, .pkey = 0x20, .has_sl = true, .sl = 3), -1);
	assert_round_trips(config);

	config = site_load("-Y " SAMPLES "qos-policy.conf");
	ck_assert_int_eq(sl_of(config, .pkey = 0x20), 0);
	assert_contains(warnings_of(config), "QoS is off");
	assert_round_trips(config);
}
END_TEST

START_TEST(yaml_rules_take_real_units)
{
	const struct config *config =
		from_yaml("groups: {red: partition=red}\n"
			  "partitions: [{name: red, pkey: 1, sl: 5, members: 9}]\n"
			  "qos:\n"
			  "  sl2vl: [0, 1, 2, 15, 4, 5]\n"
			  "  rules:\n"
			  "  - {ulp: nvme, sl: 1, rate: 2.5, mtu: 1024, lifetime: 1ms}\n"
			  "  - {tcp_port: 5000-5009, source: red, sl: 2}\n"
			  "  - {pkey: 0x7ffe-0x8000, service_id: 1, sl: 3}\n");
	struct path_qos terms;

	ck_assert_int_eq(ask(config, (struct path_query){ SERVICE(0x1060000 + 4420) }, &terms), 1);
	ck_assert(terms.rate_limit == 2 && terms.mtu_limit == 3 && terms.lifetime == 8);
	ck_assert_int_eq(sl_of(config, { 9 }, SERVICE(0x1060000 + 5009)), 2);
	ck_assert_int_eq(sl_of(config, { 8 }, SERVICE(0x1060000 + 5009)), 0);
	ck_assert_int_eq(sl_of(config, .pkey = 0x8001), 5);
	ck_assert_int_eq(sl_of(config, .has_sl = true, .sl = 4), 4);
	ck_assert_int_eq(sl_of(config, SERVICE(1)), -1); /* SL 3 is dropped */
	ck_assert_uint_eq(config->policy->routing.max_lanes, 1);
	ck_assert_uint_eq(from_yaml("qos: true\nrouting_engine: lash")->policy->routing.max_lanes,
			  8);
}
END_TEST

START_TEST(an_sl_carries_the_lane)
{
	const struct config *plain = from_yaml(""),
			    *ruled = from_yaml("qos: {rules: [{pkey: 1, sl: 3}]}");

	ck_assert_int_eq(sl_of(plain, .lane = 2, .lanes = 4), 2);
	ck_assert_int_eq(sl_of(plain, .lane = 2, .lanes = 4, .has_sl = true, .sl = 6), 6);
	ck_assert_int_eq(sl_of(plain, .lane = 2, .lanes = 4, .has_sl = true, .sl = 0), -1);
	ck_assert_int_eq(sl_of(ruled, .pkey = 1, .lane = 1, .lanes = 2), 7);
	for (unsigned lanes = 1; lanes <= 8; lanes++) {
		int sl = sl_of(ruled, .pkey = 1, .lane = lanes - 1, .lanes = lanes);

		ck_assert(sl >= 0 && sl < 16 && sl % lanes == lanes - 1);
	}

	const struct config *torus =
		from_yaml("routing_engine: torus-2QoS\nqos: {rules: [{sl: 8}]}");

	ck_assert_uint_eq(torus->policy->routing.max_lanes, 4);
	ck_assert_int_eq(sl_of(torus, .lane = 2, .lanes = 4), 6);
}
END_TEST

#define LEVEL(body) "qos-levels\nqos-level\n" body "\nend-qos-level\nend-qos-levels\n"
#define RULE(body) \
	"qos-match-rules\nqos-match-rule\n" body "\nend-qos-match-rule\nend-qos-match-rules\n"
#define ULP(body) "qos-ulps\n" body "\nend-qos-ulps\n"

START_TEST(mistakes_are_named)
{
	static const struct {
		const char *text, *message;
	} mistakes[] = {
		{ "qos-ulp", "q:1: unknown section 'qos-ulp'; did you mean 'qos-ulps'?" },
		{ "qos-ulps\ndefault: 1", "q:2: the file ends before end-qos-ulps" },
		{ "qos-levels\nqos-level\nname: a\nend-qos-levels",
		  "q:4: expected 'keyword: value' or end-qos-level" },
		{ LEVEL("name: a\nsl: 16"), "q:4: '16' is out of range" },
		{ LEVEL("sl: 1"), "has no name" },
		{ LEVEL("name: a") LEVEL("name: A"), "q:8: the name 'A' is taken" },
		{ LEVEL("name: a\nmtu-limt: 4"), "did you mean 'mtu-limit'?" },
		{ RULE("pkey: 1"), "has no qos-level-name" },
		{ RULE("qos-level-name: blk") LEVEL("name: bulk"),
		  "q:3: unknown QoS level 'blk'; did you mean 'bulk'?" },
		{ RULE("source: nobody"), "unknown port group 'nobody'" },
		{ RULE("service-id: 9-1"), "out of range" },
		{ ULP("isr: 1"), "did you mean 'iser'?" },
		{ ULP("srp: 1"), "name their ports" },
		{ ULP("any: 1"), "needs something to match" },
		{ ULP("iser, port-num 70000: 1"), "a TCP port is at most" },
		{ ULP("iser: 77"), "q:2: SL: '77' is out of range" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++) {
		site_write("q", mistakes[i].text);
		assert_contains(site_refusal("-QY q"), mistakes[i].message);
	}
}
END_TEST

void add_qos_tests(TCase *tests)
{
	tcase_add_test(tests, rules_match_in_order);
	tcase_add_test(tests, yaml_rules_take_real_units);
	tcase_add_test(tests, an_sl_carries_the_lane);
	tcase_add_test(tests, mistakes_are_named);
}
